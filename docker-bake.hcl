# docker buildx bake turboquant                      an RTX 3080 and a V100
# CUDA_ARCH=120 docker buildx bake llamacpp          an RTX 50 card
#
# `qwenstack build` makes the same images. It also chooses these variables for the host,
# and verifies an image before it tags it.

# Compute capabilities, separated by commas.
variable "CUDA_ARCH" { default = "70,86" }
variable "CUDA_VERSION" { default = "12.8.1" }
variable "UBUNTU_VERSION" { default = "24.04" }

# A local source tree, or a commit, in place of the pinned one.
variable "SOURCE" { default = "" }
variable "REF" { default = "" }

# Other bases, for a mirror.
variable "BUILD_IMAGE" { default = "" }
variable "RUNTIME_IMAGE" { default = "" }

# Compilers at once; empty is one for each core.
variable "JOBS" { default = "" }
variable "CMAKE_FLAGS" { default = "" }

variable "VLLM_TAG" { default = "v0.28.0" }
# Separated by spaces.
variable "PIP_PACKAGES" { default = "" }
# A folder of *.patch files.
variable "PATCHES" { default = "images/vllm-gb10/patches" }

fork = {
  url    = "https://github.com/TheTom/llama-cpp-turboquant"
  commit = "69d8e4be47243e83b3d0d71e932bc7aa61c644dc"
  number = "9079"
}
upstream = {
  url    = "https://github.com/ggml-org/llama.cpp"
  commit = "f5e6915c28f10330885fcb9243a93ae98d3115ab"
  number = "12651"
}

function "either" {
  params = [chosen, usual]
  result = chosen != "" ? chosen : usual
}

function "context" {
  params = [source]
  result = either(SOURCE, "${source.url}.git#${either(REF, source.commit)}")
}

function "revision" {
  params = [source]
  result = either(REF, SOURCE == "" ? source.commit : "unknown")
}

function "labels" {
  params = [name, source]
  result = merge(REF == "" ? {} : { "io.qwenstack.ref" = REF }, {
    "io.qwenstack.target"               = name
    "org.opencontainers.image.source"   = either(SOURCE, source.url)
    "org.opencontainers.image.revision" = revision(source)
  })
}

function "version_args" {
  params = [source]
  result = {
    BUILD_COMMIT = substr(revision(source), 0, 9)
    BUILD_NUMBER = revision(source) == source.commit ? source.number : "0"
  }
}

function "cuda_image" {
  params = [flavour]
  result = "nvidia/cuda:${CUDA_VERSION}-${flavour}-ubuntu${UBUNTU_VERSION}"
}

function "machine_code" {
  params = []
  result = join(";", formatlist("%s-real", split(",", CUDA_ARCH)))
}

target "_cuda" {
  labels = {
    "io.qwenstack.cuda.architectures" = CUDA_ARCH
    "io.qwenstack.cuda.version"       = CUDA_VERSION
  }
}

target "_ours" {
  dockerfile = "cwd://images/llamacpp/Dockerfile"
  args = {
    RUNTIME_IMAGE = either(RUNTIME_IMAGE, "ubuntu:${UBUNTU_VERSION}")
    CMAKE_FLAGS   = CMAKE_FLAGS
    JOBS          = JOBS
  }
}

target "_ours-cuda" {
  inherits = ["_ours", "_cuda"]
  target   = "cuda-server"
  args = {
    BUILD_IMAGE        = either(BUILD_IMAGE, cuda_image("devel"))
    CUDA_DOCKER_ARCH   = machine_code()
    DRIVER_REQUIREMENT = "cuda>=${join(".", slice(split(".", CUDA_VERSION), 0, 2))}"
  }
}

target "turboquant" {
  inherits   = ["_cuda"]
  context    = context(fork)
  dockerfile = ".devops/cuda.Dockerfile"
  target     = "server"
  args = {
    BASE_CUDA_DEV_CONTAINER = either(BUILD_IMAGE, cuda_image("devel"))
    BASE_CUDA_RUN_CONTAINER = either(RUNTIME_IMAGE, cuda_image("runtime"))
    CUDA_DOCKER_ARCH        = machine_code()
    CUDA_VERSION            = CUDA_VERSION
    UBUNTU_VERSION          = UBUNTU_VERSION
  }
  labels = merge(labels("turboquant", fork), { "io.qwenstack.dockerfile" = ".devops/cuda.Dockerfile" })
  tags   = ["thetom-llama-cpp-turboquant:cuda-server"]
}

target "turboquant-fallback" {
  inherits = ["_ours-cuda"]
  context  = context(fork)
  args     = version_args(fork)
  labels   = labels("turboquant", fork)
  tags     = ["thetom-llama-cpp-turboquant:cuda-server"]
}

target "llamacpp" {
  inherits = ["_ours-cuda"]
  context  = context(upstream)
  args     = version_args(upstream)
  labels   = labels("llamacpp", upstream)
  tags     = ["qwenstack/llamacpp:cuda-server"]
}

target "cpu" {
  inherits = ["_ours"]
  context  = context(upstream)
  target   = "cpu-server"
  args     = merge(version_args(upstream), { BUILD_IMAGE = either(BUILD_IMAGE, "ubuntu:${UBUNTU_VERSION}") })
  labels   = labels("cpu", upstream)
  tags     = ["qwenstack/llamacpp:cpu-server"]
}

# Recent cards need a recent Mesa, so this has an Ubuntu of its own.
target "vulkan" {
  inherits = ["_ours"]
  context  = context(upstream)
  target   = "vulkan-server"
  args = merge(version_args(upstream), {
    BUILD_IMAGE   = either(BUILD_IMAGE, "ubuntu:26.04")
    RUNTIME_IMAGE = either(RUNTIME_IMAGE, "ubuntu:26.04")
    VULKAN        = "ON"
  })
  labels = labels("vulkan", upstream)
  tags   = ["qwenstack/llamacpp:vulkan-server"]
}

target "vllm-gb10" {
  context    = PATCHES
  dockerfile = "cwd://images/vllm-gb10/Dockerfile"
  args = {
    BASE_IMAGE   = either(BUILD_IMAGE, "vllm/vllm-openai:${VLLM_TAG}")
    PIP_PACKAGES = PIP_PACKAGES
  }
  labels = {
    "org.opencontainers.image.source"    = "https://github.com/vllm-project/vllm"
    "org.opencontainers.image.base.name" = either(BUILD_IMAGE, "vllm/vllm-openai:${VLLM_TAG}")
    "io.qwenstack.cuda.architectures"    = "121"
    "io.qwenstack.target"                = "vllm-gb10"
  }
  platforms = BUILD_IMAGE == "" ? ["linux/arm64"] : []
  tags      = ["qwenstack/vllm-gb10:${VLLM_TAG}"]
}
