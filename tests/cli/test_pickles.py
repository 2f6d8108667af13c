"""The reader of .pth and .pkl files, against what PyTorch and NumPy write."""

import collections
import os
import pickle
import random

import numpy as np
import pytest
import torch
from safetensors.torch import load_file


@pytest.fixture
def convert(program_in, tmp_path):
    program = program_in(tmp_path, "archive_fixture")
    return lambda expect=0: program("copy-any", "given", "read", "--json", expect=expect)


def assorted():
    torch.manual_seed(0)
    shared = torch.randn(6, 5, 4)
    return collections.OrderedDict(
        whole=shared,
        part=shared[2:5, ::2, 1:],
        turned=shared.permute(2, 0, 1),
        half=shared.half(),
        count=torch.tensor(7),
        channels_last=torch.randn(2, 3, 4, 5).to(memory_format=torch.channels_last),
    )


def assert_reads_as(folder, wanted):
    torch.testing.assert_close(load_file(folder / "read"), dict(wanted), rtol=0, atol=0, check_stride=False)


@pytest.mark.parametrize("zipped", [True, False])
@pytest.mark.parametrize("protocol", [2, 4])
def test_torch_save(convert, tmp_path, zipped, protocol):
    tensors = assorted() | {"brain": torch.randn(3).bfloat16(), "empty": torch.zeros(0, 4)}
    tensors["parameter"] = torch.nn.Parameter(torch.randn(3))
    checkpoint = {"ema": None, "model": tensors, "optimizer": {"state": {0: torch.ones(2)}}, "big": 2**90, "lr": 0.1}
    torch.save(checkpoint, tmp_path / "given", _use_new_zipfile_serialization=zipped, pickle_protocol=protocol)
    convert()
    assert_reads_as(tmp_path, tensors)


@pytest.mark.parametrize("zipped", [True, False])
def test_a_whole_module(convert, tmp_path, zipped):
    module = torch.nn.Sequential(torch.nn.Conv2d(3, 4, 1, bias=False), torch.nn.Sequential(torch.nn.BatchNorm2d(4)))
    torch.save(module, tmp_path / "given", _use_new_zipfile_serialization=zipped)
    convert()
    assert_reads_as(tmp_path, module.state_dict())


@pytest.mark.parametrize("protocol", [2, 3, 4, 5])
def test_numpy_arrays(convert, tmp_path, protocol):
    tensors = assorted()
    arrays = {name: value.numpy() for name, value in tensors.items()}
    arrays["whole"] = np.asfortranarray(arrays["whole"])
    (tmp_path / "given").write_bytes(pickle.dumps({"model": arrays, "__author__": "someone"}, protocol))
    convert()
    assert_reads_as(tmp_path, tensors)


class CallsAFunction:
    def __reduce__(self):
        return os.mkdir, ("was-run",)


def test_a_call_is_inert_and_a_cycle_ends(convert, tmp_path):
    torch.save({"hook": CallsAFunction(), "weight": torch.ones(2)}, tmp_path / "given")
    convert()
    assert_reads_as(tmp_path, {"weight": torch.ones(2)})
    assert not (tmp_path / "was-run").exists()
    cycle = {}
    cycle.update(a=cycle, b=cycle)
    (tmp_path / "given").write_bytes(pickle.dumps(cycle))
    assert "too many values" in convert(expect=1).diagnostic("damaged-weights")["message"]


@pytest.mark.parametrize("zipped", [True, False])
def test_a_cut_file_is_refused_and_a_changed_one_does_no_harm(convert, tmp_path, zipped):
    torch.save(assorted(), tmp_path / "given", _use_new_zipfile_serialization=zipped)
    whole = (tmp_path / "given").read_bytes()
    generator = random.Random(0)
    for length in [4, len(whole) - 1, *generator.sample(range(4, len(whole)), 30)]:
        (tmp_path / "given").write_bytes(whole[:length])
        assert convert(expect=1).codes == ["damaged-weights"]
    for _ in range(60):
        changed = bytearray(whole)
        changed[generator.randrange(len(whole) // 2)] = generator.randrange(256)
        (tmp_path / "given").write_bytes(changed)
        assert convert(expect=None).code in (0, 1)
