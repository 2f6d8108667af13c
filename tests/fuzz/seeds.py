"""Writes the inputs that the fuzzers start from into the folder that is named."""

import base64
import io
import json
import pickle
import sys
import tarfile
import tempfile
from pathlib import Path

import numpy as np
import torch
from made_data import Scene
from PIL import Image
from tool_exports import EXPORTS, brush_bytes, studio_result


def picture(kind, mode="RGB", **options):
    exif = Image.Exif()
    exif[274] = 6
    stream = io.BytesIO()
    Image.radial_gradient("L").resize((12, 8)).convert(mode).save(stream, kind, exif=exif, **options)
    return stream.getvalue()


def label_files():
    """In the order of the files in fuzz_labels.cpp."""
    masks = [[[1, 1, 9, 1, 5, 7]], {"size": [8, 12], "counts": [10, 3, 83]}, {"size": [8, 12], "counts": ":3c2"}]
    coco = {
        "images": [{"id": 1, "file_name": "a.jpg", "width": 12, "height": 8}],
        "annotations": [
            {"image_id": 1, "category_id": 1, "bbox": [1, 1, 8, 6], "area": float("nan"), "segmentation": mask}
            | {"iscrowd": int(isinstance(mask, dict))}
            for mask in masks
        ],
        "categories": [{"id": 0, "name": "pets"}, {"id": 1, "name": "cat", "supercategory": "pets"}],
    }
    png = base64.b64encode(picture("PNG", "L")).decode()
    shapes = [
        {"label": "cat", "shape_type": kind, "points": [[1, 1], [9, 6]], "group_id": 1, "mask": png * (kind == "mask")}
        for kind in ("rectangle", "circle", "mask")
    ]
    shapes.append({"label": "__ignore__", "shape_type": "polygon", "points": [[1, 1], [9, 1], [5, 7]]})
    shapes.append({"label": "nose", "shape_type": "point", "points": [[3, 3]], "group_id": 1})
    shapes.append({"label": "dog", "shape_type": "rotation", "points": [[5, 1], [9, 5], [7, 7], [3, 3]]})
    labelme = {"shapes": shapes, "imagePath": "a.jpg", "imageData": None, "imageWidth": 12, "imageHeight": 8}
    return [
        json.dumps(coco),
        json.dumps(labelme),
        "<annotation><filename>a.jpg</filename><size><width>12</width><height>8</height></size><object><name>cat</name>"
        "<bndbox><xmin>1</xmin><ymin>1</ymin><xmax>9</xmax><ymax>7</ymax></bndbox>"
        "<polygon><x1>1</x1><y1>1</y1><pt><x>9</x><y>1</y></pt><x3>5</x3><y3>7</y3></polygon></object></annotation>",
        "0 0.5 0.5 0.2 0.2\r\n1.0\t0,1\t0,1\t0,9\t0,1\t0,5\t0,9\n# note\n0,0.5,0.5,1e-1,0.2",
        "path: .\ntrain: &a [.]\nval: *a\nnc: 2\nkpt_shape: [1, 3]\nnames:\n  0: cat\n  1: 'dog'\n"
        "flip_idx: [0]\nkpt_names: {0: [nose]}\nskeletons: {0: {skeleton: [[1, 1]], sigmas: [0.1]}}\n",
        "classes = 2\ntrain = .\nvalid = .\nnames = classes.txt\n",
        "a.jpg\nA.JPG\nb.png\n",
        "0=dog,dog=a\\,b,7=-",
    ]


def exported_files():
    """The rest of those files."""
    made = [Scene("val", "a", [("cat", 1, 1, 9, 7), ("dog", 3, 2, 11, 5)])]
    patterns = {"cvat": "*.xml", "csv": "*.csv", "open-images": "*bbox.csv", "kitti": "a.txt", "dota": "a.txt"}
    texts = {}
    for name in "cvat", "label-studio", "via", "createml", "vott", "csv", "open-images", "kitti", "dota", "panoptic":
        with tempfile.TemporaryDirectory() as folder:
            texts[name] = next(EXPORTS[name](Path(folder), made).rglob(patterns.get(name, "*.json"))).read_text()
    shapes = '<mask label="a" rle="1, 2, 1" left="1" top="1" width="2" height="2" group_id="1"/>'
    shapes += '<skeleton label="b" group_id="1"><points label="nose" points="2,2" occluded="1"/></skeleton>'
    shapes += '<ellipse label="a" cx="5" cy="5" rx="2" ry="3" rotation="9" group_id="1"/></image>'
    shapes += '<track label="a"><polygon frame="0" points="1,1;5,1;3,4"/></track>'
    texts["cvat"] = texts["cvat"].replace("</image>", shapes)
    brush = studio_result("brushlabels", "cat", rle=brush_bytes(np.tri(64, 96, -60, np.uint8)))
    texts["label-studio"] = texts["label-studio"].replace('"result": [', f'"result": [{json.dumps(brush)},')
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w", format=tarfile.USTAR_FORMAT) as archive:
        link = tarfile.TarInfo("b/a.jpg")
        link.type, link.linkname = tarfile.SYMTYPE, "../a.jpg"
        for entry in tarfile.TarInfo("a.jpg"), link:
            archive.addfile(entry, io.BytesIO())
    return [
        *(text.encode() for text in texts.values()),
        b"1,1,2,2,5,5,1,1,0.5\n2,1,2,2,5,5,0,-1,-1,-1\n",
        picture("TIFF", "L"),
        picture("PNG", "I;16"),
        b"background:0,0,0::\ncat:1,0,0::\n1 2 3 dog\n",
        b"# a\na 1\n./b/a.jpg ./b/a.xml\n",
        packed.getvalue()[:2048],
    ]


def pickles():
    module = torch.nn.BatchNorm1d(2)
    module.names = ["a", "b"]
    for content in ({"model": {"a": torch.ones(2, 3).t()[1:], "b": torch.ones(1).half()}}, {"ema": module}):
        for zipped in (True, False):
            file = io.BytesIO()
            torch.save(content, file, _use_new_zipfile_serialization=zipped)
            yield file.getvalue()
    for protocol in (2, 4, 5):
        yield pickle.dumps({"model": {"a": torch.ones(2, 3).numpy().T}}, protocol)


def main():
    images = [picture(kind) for kind in ("JPEG", "PNG", "WEBP", "BMP", "GIF", "TIFF", "PPM", "JPEG2000")]
    images += [picture("JPEG", "CMYK", progressive=True), picture("PNG", "P"), picture("TIFF", "RGBX")]
    images += [b"\0\0\0\x10ftypavif\0\0\0\0ispe\0\0\0\0\0\0\0\x0c\0\0\0\x08irot\x01"]
    files = [*(text.encode() for text in label_files()), *exported_files()]
    labels = [bytes([index]) + content for index, content in enumerate(files)]
    for target, seeds in (("fuzz_labels", labels), ("fuzz_images", images), ("fuzz_pickles", pickles())):
        folder = Path(sys.argv[1]) / target
        folder.mkdir(parents=True, exist_ok=True)
        for index, seed in enumerate(seeds):
            (folder / f"seed-{index}").write_bytes(seed)


if __name__ == "__main__":
    main()
