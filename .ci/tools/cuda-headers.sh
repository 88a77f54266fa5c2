# shellcheck shell=bash
# The real CUDA headers, to check our declarations against. Nothing is linked to them.
export CUDA12_INCLUDE="$PWD/.cache/cuda12/targets/x86_64-linux/include"
export CUDA13_INCLUDE="$PWD/.cache/cuda13/targets/x86_64-linux/include"
[ -f "$CUDA12_INCLUDE/cuda.h" ] ||
  micromamba create -q -y -p "$PWD/.cache/cuda12" -c conda-forge 'cuda-cudart-dev_linux-64=12.9'
[ -f "$CUDA13_INCLUDE/cupti.h" ] ||
  micromamba create -q -y -p "$PWD/.cache/cuda13" -c conda-forge 'cuda-cudart-dev_linux-64=13' \
    'cuda-crt-dev_linux-64=13' 'cuda-cupti-dev=13'
