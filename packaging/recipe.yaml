# `make conda-package` builds this. The versions are those of toolchain/build.txt, which a test checks.
context:
  cuda: ${{ env.get("LANNER_VARIANT", default="cpu") }}
  blas: ${{ "_mkl*" if target_platform == "linux-64" else "_generic*" }}
  torch_build: ${{ ("cpu" if cuda == "cpu" else "cuda" ~ cuda | replace(".", "")) ~ blas }}

package:
  name: lanner
  version: 0.1.0

source:
  path: ..

build:
  script:
    - export CMAKE_BUILD_PARALLEL_LEVEL="$(toolchain/jobs)"
    - $PYTHON -m pip install --no-deps --no-build-isolation -Clibraries=installed -Cbuild-dir=build .
    - cmake --build build --target lanner_library
    - cmake --install build --component library --prefix "$PREFIX"

requirements:
  build:
    - gxx_${{ target_platform }} 14.*
    - sysroot_${{ target_platform }} 2.28.*
    - cmake >=3.25,<5
    - ninja >=1.11
  host:
    - python ${{ env.get("LANNER_PYTHON", default="3.11") }}.*
    - pip
    - scikit-build-core >=0.11
    - nanobind >=2.4,<3
    - plotly >=5.24,<8
    - libtorch 2.10.* ${{ torch_build }}
    - libopencv 4.13.* headless*
    - libjpeg-turbo >=3,<4
    - libpng >=1.6,<2
    - libtiff >=4.6,<5
    - libwebp-base >=1.4,<2
    - libavif >=1.1,<2
    - openjpeg >=2.5,<3
    - libheif >=1.17,<2 lgpl*
    - libexif >=0.6.24,<1
    - icu >=73
    - pango >=1.50,<2
    - glib >=2.76,<3
    - simdjson >=4.6,<5
    - nlohmann_json >=3.11,<4
    - yaml-cpp >=0.8,<0.9
    - pugixml >=1.14,<2
    - cli11 >=2.4,<3
    - fmt >=12,<13
    - libcurl >=8.5,<9
    - openssl >=3,<4
    - indicators 2.3.*
    - cpp-httplib >=0.30,<1
    - libzip >=1.10,<2
    - libarchive >=3.7,<4 lgpl*
    - zlib >=1.2,<2
    - zlib
    - libprotobuf 6.*
    - libabseil
    - mpich >=4.2,<6
    - onnx 1.21.*
    - onnxruntime-cpp >=1.22,<2 *cpu*
    - if: cuda != "cpu"
      then:
        - cuda-version ${{ cuda }}.*
        - cuda-cudart-dev_${{ target_platform }}
        - cuda-crt-dev_${{ target_platform }}
  run:
    - python
    - numpy
    - pillow
    - libtorch 2.10.* ${{ torch_build }}
    - ${{ pin_compatible("onnxruntime-cpp", upper_bound="x.x") }}
    - ${{ pin_compatible("nlohmann_json", upper_bound="x.x.x") }}
    - ffmpeg
    - font-ttf-noto
    - font-ttf-noto-cjk
    - mpich >=4.2,<6
    - if: cuda == "12.9"
      then: libcudnn >=9,<9.11

tests:
  - script:
      - lanner --version
      - lanner models

about:
  summary: Trains object detectors and instance segmenters on your own images
  license: Apache-2.0
  license_file: LICENSE
