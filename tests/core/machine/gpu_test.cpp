#include "lanner/machine/gpu.h"

#include <elf.h>
#include <fmt/format.h>
#include <gtest/gtest.h>
#include <unistd.h>

#include <csignal>

#include "lanner/machine/process.h"
#include "support/scratch_folder.h"

namespace lanner {
namespace {

const TorchBuild cuda_13_build{"2.10.0", 13000, {75, 80, 86, 90, 100, 110, 120}, {120}, 91500};
const TorchBuild cuda_12_build{"2.10.0", 12090, {50, 60, 70, 75, 80, 86, 90, 100, 120}, {120}, 91002};

GpuFacts healthy(const std::string& name, int capability, const TorchBuild& build) {
  return {.build = build,
          .nvml_status = 0,
          .driver = "580.65.06",
          .driver_cuda = 13000,
          .gpus = {{.name = name, .capability = capability, .free_bytes = 90 << 20, .cuda_index = 0}},
          .cuda_status = 0,
          .has_hardware = true,
          .has_uvm = true};
}

class Diagnosis : public testing::Test {
 protected:
  std::string said() const {
    Diagnostics all = diagnose_gpus(facts);
    if (const auto docker = diagnose_docker(facts)) all.push_back(*docker);
    std::string text;
    for (const Diagnostic& one : all) text += fmt::format("[{}] {}\nhelp: {}", one.code, one.message, one.help);
    return text;
  }

  void set_driver(const std::string& version, int cuda) {
    facts.driver = version;
    facts.driver_cuda = cuda;
  }

  GpuFacts facts = healthy("GeForce RTX 2080 Ti", 75, cuda_13_build);
};

TEST_F(Diagnosis, NothingIsWrong) {
  EXPECT_EQ(said(), "");
  facts.gpus.push_back({.name = "one that is hidden", .capability = 50});
  EXPECT_EQ(said(), "");
  facts = healthy("GeForce GTX 1050 Ti", 61, cuda_12_build);
  set_driver("535.1", 12020);
  EXPECT_EQ(said(), "");
  facts = healthy("a later card, which the driver compiles for", 130, cuda_13_build);
  EXPECT_EQ(said(), "");
  facts = {.in_container = true, .has_docker = true};
  EXPECT_EQ(said(), "");
}

TEST_F(Diagnosis, TheCardWithTheMostFreeMemoryThatWorksIsChosen) {
  facts.gpus.push_back({.name = "large", .capability = 80, .free_bytes = 900 << 20, .cuda_index = 1});
  facts.gpus.push_back({.name = "middling", .capability = 80, .free_bytes = 500 << 20, .cuda_index = 2});
  facts.gpus.push_back({.name = "too old", .capability = 50, .free_bytes = 990 << 20, .cuda_index = 3});
  const auto choice_if_broken = [&](int broken_bits) {
    return choose_gpu(facts, [&](const Gpu& gpu) {
      return Trial{(broken_bits >> gpu.cuda_index & 1) != 0 ? Trial::Outcome::failed : Trial::Outcome::passed};
    });
  };
  EXPECT_EQ(choice_if_broken(0).cuda_index, 1);
  EXPECT_EQ(choice_if_broken(0b010).cuda_index, 2);
  EXPECT_EQ(choice_if_broken(0b010).causes.size(), 2);
  EXPECT_EQ(choice_if_broken(0b111).cuda_index, -1);
}

TEST_F(Diagnosis, AQuadroM1200WithACuda13Build) {
  facts = healthy("Quadro M1200", 50, cuda_13_build);
  const std::string cause =
      "[no-kernel-image] the Quadro M1200 has compute capability 5.0, but this CUDA 13.0 build has code only for "
      "7.5, 8.0, 8.6, 9.0, 10.0, 11.0, 12.0\n";
  EXPECT_EQ(said(), cause + "help: rebuild with `make CUDA=12.9`");
  set_driver("455.23", 11010);
  EXPECT_EQ(
      said(),
      cause + "help: install NVIDIA's driver 525 to 580, the last for this card, and rebuild with `make CUDA=12.9`");
}

TEST_F(Diagnosis, CudnnIsASecondGate) {
  facts = healthy("GeForce GTX 1050 Ti", 61, cuda_12_build);
  facts.build.cudnn = 91100;
  EXPECT_EQ(
      said(),
      "[no-kernel-image] the GeForce GTX 1050 Ti has compute capability 6.1, but cuDNN 9.11 has code only from 7.5 on\n"
      "help: rebuild with `make CUDA=12.9`, which takes cuDNN 9.10");
}

TEST_F(Diagnosis, AnOldDriver) {
  set_driver("550.54", 12040);
  EXPECT_EQ(said(),
            "[driver-too-old] driver 550.54 is too old for this CUDA 13.0 build\nhelp: rebuild with `make CUDA=12.9`");
  facts.build = cuda_12_build;
  set_driver("515.65", 11070);
  EXPECT_EQ(
      said(),
      "[driver-too-old] driver 515.65 is too old for this CUDA 12.9 build\nhelp: install NVIDIA's driver 525 or newer");
}

TEST_F(Diagnosis, ACpuOnlyBuild) {
  facts.build = {};
  EXPECT_EQ(
      said(),
      "[cpu-only-build] this machine has a GeForce RTX 2080 Ti, but this Lanner was built with a CPU-only LibTorch\n"
      "help: rebuild with `make CUDA=13.0`");
}

TEST_F(Diagnosis, EachWayOfInstallingHasItsOwnRemedy) {
  const TorchBuild from_pypi{"2.11.0", 13000, {75, 80, 86, 90, 100, 120}, {}, 91900, Installer::pip};
  const TorchBuild cu126{"2.11.0", 12060, {50, 60, 70, 75, 80, 86, 90}, {}, 91002, Installer::pip};
  const auto help = [&](int capability, const TorchBuild& build, int driver_cuda = 13000) {
    facts = healthy("card", capability, build);
    facts.driver_cuda = driver_cuda;
    const Diagnostics causes = diagnose_gpus(facts);
    return causes.empty() ? "" : causes[0].help;
  };
  const auto pip = [](const char* label) {
    return fmt::format(
        "run `pip install --force-reinstall torch==2.11.0+{0} --index-url https://download.pytorch.org/whl/{0}`",
        label);
  };
  for (const int capability : {50, 61, 70}) {
    EXPECT_EQ(help(capability, from_pypi), pip("cu126"));
    EXPECT_EQ(help(capability, cu126), "");
  }
  EXPECT_EQ(help(86, from_pypi, 12040), pip("cu126"));
  EXPECT_EQ(help(120, from_pypi, 12080), pip("cu128"));
  EXPECT_EQ(help(120, cu126), pip("cu130"));
  EXPECT_EQ(help(90, {.version = "2.11.0", .installer = Installer::pip}), pip("cu130"));
  EXPECT_EQ(help(61, from_pypi, 11070),
            "install NVIDIA's driver 525 to 580, the last for this card, and " + pip("cu126"));
  EXPECT_EQ(help(130, from_pypi),
            "install the newest driver, which can compile for it, or upgrade torch and install Lanner again");

  TorchBuild other = from_pypi;
  other.version = "2.12.0";  // which has no build for CUDA 12.8
  EXPECT_EQ(help(120, other, 12080), "install NVIDIA's driver 580 or newer");
  other.installer = Installer::conda;
  EXPECT_EQ(help(61, other), "install the package that `make conda-package CUDA=12.9` builds");
}

TEST_F(Diagnosis, NoGpuIsNoFaultWhateverTheBuildAndTheImage) {
  facts = {.build = cuda_13_build, .in_container = true};
  EXPECT_EQ(said(), "");
  for (const char* devices : {"all", "none", "void", ""}) {
    facts.nvidia_visible_devices = devices;
    EXPECT_EQ(said(), "") << devices;
  }
}

TEST_F(Diagnosis, AContainerWithoutTheGpu) {
  facts = {.in_container = true, .nvidia_visible_devices = "0,1"};
  EXPECT_EQ(diagnose_gpus(facts).at(0).code, "container-without-gpu");
  facts = {.build = cuda_13_build, .has_hardware = true, .in_container = true};
  EXPECT_EQ(said(),
            "[container-without-gpu] this container was started without a GPU\n"
            "help: start it with `docker run --gpus all`; if Docker refuses that, run `lanner doctor` on the host");
  facts.nvml_status = 999;
  EXPECT_EQ(said(),
            "[container-without-gpu] this container has lost its GPU, as when the host reloads its services\n"
            "help: restart the container");
}

TEST_F(Diagnosis, DockerWithoutTheRuntime) {
  facts.has_docker = true;
  EXPECT_EQ(said(),
            "[docker-without-gpu] Docker has no NVIDIA runtime, so `docker run --gpus all` will fail with \"could not "
            "select device driver\"\n"
            "help: install the NVIDIA Container Toolkit, run `sudo nvidia-ctk runtime configure --runtime=docker`, and "
            "restart Docker");
  facts.docker_has_gpus = true;
  EXPECT_EQ(said(), "");
}

TEST_F(Diagnosis, Error999) {
  facts.cuda_status = 999;
  EXPECT_EQ(said(),
            "[driver-stuck] CUDA error 999: the driver is in a bad state, as it often is after a suspend\n"
            "help: run `sudo rmmod nvidia_uvm && sudo modprobe nvidia_uvm` on the host, or reboot");
  facts.has_uvm = false;
  EXPECT_EQ(said(),
            "[driver-stuck] CUDA error 999: /dev/nvidia-uvm is missing\n"
            "help: run `nvidia-modprobe -u -c 0` on the host, then start any container again");
}

TEST_F(Diagnosis, AHiddenDevice) {
  facts.cuda_status = 100;
  facts.gpus[0].cuda_index = -1;
  facts.cuda_visible_devices = "";
  EXPECT_EQ(said(),
            "[gpu-hidden] CUDA_VISIBLE_DEVICES is \"\", which leaves no GPU\n"
            "help: unset it, or in a cluster's job ask for a GPU, as with --gpus 1");
}

TEST_F(Diagnosis, ABusyDevice) {
  facts.gpus[0].holders = {{4242, "python", 10'000LL << 20}};
  facts.gpus[0].trial = {Trial::Outcome::failed, 2};
  const std::string rest =
      ": python (4242) holds 9.8 GiB\nhelp: stop what holds it, or choose another card with --device";
  EXPECT_EQ(said(), "[gpu-busy] the GeForce RTX 2080 Ti has only 90 MiB free" + rest);
  facts.gpus[0].trial.cuda_error = 46;
  EXPECT_EQ(said(), "[gpu-busy] the GeForce RTX 2080 Ti is in use, and admits no other process" + rest);
}

TEST_F(Diagnosis, TheRarerCauses) {
  const auto code = [&] { return diagnose_gpus(facts).at(0).code; };
  for (const auto& [error, wanted] : {std::pair{34, "driver-incomplete"},
                                      {802, "driver-incomplete"},
                                      {803, "driver-mismatch"},
                                      {804, "driver-mismatch"},
                                      {209, "no-kernel-image"},
                                      {35, "driver-too-old"},
                                      {700, "gpu-failed"}}) {
    facts.gpus[0].trial = {Trial::Outcome::failed, error};
    EXPECT_EQ(code(), wanted);
  }
  facts.gpus[0].trial = {Trial::Outcome::timed_out};
  EXPECT_EQ(code(), "gpu-hung");
  facts.cuda_status.reset();
  EXPECT_EQ(code(), "driver-incomplete");
  facts = {.has_hardware = true};
  EXPECT_EQ(code(), "no-driver");
  facts.nvml_status = 18;
  EXPECT_EQ(code(), "driver-mismatch");
}

TEST(GpuFiles, AreReadBelowARoot) {
  const support::ScratchFolder root;
  write_file(root.path() / "etc/docker/daemon.json", "{}");
  write_file(root.path() / "sys/bus/pci/devices/1/vendor", "0x10de\n");
  write_file(root.path() / "sys/bus/pci/devices/1/class", "0x040300\n");
  const auto seen = [&] {
    const GpuFacts facts = read_gpu_files(root.path());
    return std::array{facts.has_docker, facts.docker_has_gpus, facts.has_hardware, facts.in_container};
  };
  EXPECT_EQ(seen(), (std::array{true, false, false, false}));
  write_file(root.path() / "etc/docker/daemon.json",
             R"({"runtimes": {"nvidia": {"path": "nvidia-container-runtime"}}})");
  write_file(root.path() / "sys/bus/pci/devices/1/class", "0x030200\n");
  write_file(root.path() / ".dockerenv", "");
  EXPECT_EQ(seen(), (std::array{true, true, true, true}));
}

/// The least of an ELF file: its header, two sections' headers, their names, and the constants.
std::string library_with(const std::string& constants) {
  struct Start {
    Elf64_Ehdr header{.e_shoff = sizeof(Elf64_Ehdr), .e_shnum = 2};
    std::array<Elf64_Shdr, 2> sections;
    std::array<char, 16> names{"\0.rodata"};
  } start;
  start.sections = {{{.sh_offset = offsetof(Start, names), .sh_size = start.names.size()},
                     {.sh_name = 1, .sh_offset = sizeof start, .sh_size = constants.size()}}};
  return std::string(reinterpret_cast<const char*>(&start), sizeof start) + constants;
}

TEST(TorchBuild, HasItsArchitecturesFromTheLibrarysFile) {
  using namespace std::string_literals;
  TorchBuild build;
  const support::ScratchFolder folder;
  write_file(folder.path() / "cut short.so", "\177ELF");
  read_architectures(folder.path() / "cut short.so", build);
  read_architectures(folder.path() / "missing.so", build);
  EXPECT_TRUE(build.cubins.empty());
  write_file(folder.path() / "whole.so",
             library_with("a kernel's own code=sm_35"s + '\0' +
                          "-gencode;arch=compute_50,code=sm_50;-gencode;arch=compute_90a,code=sm_90a;"
                          "-gencode;arch=compute_120,code=sm_120;-gencode;arch=compute_120,code=compute_120" +
                          '\0' + "code=sm_37"));
  read_architectures(folder.path() / "whole.so", build);
  EXPECT_EQ(build.cubins, (std::vector{50, 90, 120}));
  EXPECT_EQ(build.ptx, std::vector{120});
}

TEST(TorchBuild, IsKnownByWhereItsLibrariesLie) {
  const support::ScratchFolder root;
  const fs::path torch = root.path() / "lib/python3.12/site-packages/torch";
  write_file(root.path() / "lib/libc10.so", "");
  write_file(root.path() / "conda-meta/libtorch-2.10.0-cpu_0.json", "{}");
  EXPECT_EQ(installer_of(root.path() / "lib"), Installer::make);
  write_file(torch / "version.py", "");
  write_file(torch / "lib/libc10.so", "");
  EXPECT_EQ(installer_of(torch / "lib"), Installer::pip);
  write_file(root.path() / "conda-meta/lanner-0.1.0-h0_0.json", "{}");
  EXPECT_EQ(installer_of(root.path() / "lib"), Installer::conda);
  fs::remove(torch / "lib/libc10.so");
  fs::create_symlink(root.path() / "lib/libc10.so", torch / "lib/libc10.so");
  EXPECT_EQ(installer_of(torch / "lib"), Installer::conda);
}

TEST(Child, AnswersCrashesOrIsGivenUp) {
  EXPECT_EQ(run_in_child([] { return std::string(100'000, 'a'); }, 60).output.size(), 100'000);
  EXPECT_EQ(run_in_child([] { return std::to_string(std::raise(SIGKILL)); }, 60).signal, SIGKILL);
  EXPECT_TRUE(run_in_child([] { return std::to_string(::pause()); }, 0.1).timed_out);
}

}  // namespace
}  // namespace lanner
