#include <elf.h>

#include <algorithm>
#include <charconv>
#include <fstream>

#include "lanner/machine/gpu.h"

namespace lanner {
namespace {

/// A library's section of constants, which is a few percent of one with GPU code. Empty if it has none.
std::string constants_of(const fs::path& library) {
  std::ifstream file(library, std::ios::binary);
  const auto read_at = [&](uint64_t offset, void* to, uint64_t bytes) {
    return file.seekg(static_cast<std::streamoff>(offset))
        .read(static_cast<char*>(to), static_cast<std::streamsize>(bytes))
        .good();
  };
  const auto contents = [&](const Elf64_Shdr& section) {
    std::string bytes(section.sh_size, '\0');
    return read_at(section.sh_offset, bytes.data(), bytes.size()) ? bytes : std::string();
  };
  Elf64_Ehdr header{};
  if (!read_at(0, &header, sizeof header) || header.e_shstrndx >= header.e_shnum) return {};
  std::vector<Elf64_Shdr> sections(header.e_shnum);
  if (!read_at(header.e_shoff, sections.data(), sections.size() * sizeof(Elf64_Shdr))) return {};
  const std::string names = contents(sections[header.e_shstrndx]);
  const auto found = std::ranges::find_if(sections, [&](const Elf64_Shdr& section) {
    return section.sh_name < names.size() && std::string_view(&names[section.sh_name]) == ".rodata";
  });
  return found != sections.end() ? contents(*found) : std::string();
}

std::vector<int> numbers_after(std::string_view key, std::string_view text) {
  std::vector<int> numbers;
  for (size_t at = text.find(key); at != std::string_view::npos; at = text.find(key, at + 1)) {
    const std::string_view digits = text.substr(at + key.size());
    std::from_chars(digits.data(), digits.data() + digits.size(), numbers.emplace_back());
  }
  return numbers;
}

}  // namespace

void read_architectures(const fs::path& library, TorchBuild& build) {
  const std::string constants = constants_of(library);
  const size_t start = constants.find("-gencode;arch=compute_");
  if (start == std::string::npos) return;
  const std::string_view flags(&constants[start]);
  build.cubins = numbers_after("code=sm_", flags);
  build.ptx = numbers_after("code=compute_", flags);
}

Installer installer_of(const fs::path& libraries) {
  std::error_code unreadable;
  // conda's torch/lib holds links to its environment's lib.
  const fs::path prefix = fs::weakly_canonical(libraries / "libc10.so", unreadable).parent_path().parent_path();
  const auto is_lanner = [](const fs::path& record) { return record.filename().string().starts_with("lanner-"); };
  if (std::ranges::any_of(fs::directory_iterator(prefix / "conda-meta", unreadable), is_lanner))
    return Installer::conda;
  return fs::exists(libraries / ".." / "version.py", unreadable) ? Installer::pip : Installer::make;
}

}  // namespace lanner
