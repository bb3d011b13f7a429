# The shape and the checkpoints are from vLLM's recipe for the model. File sizes are from public download pins. Unsloth
# requantises under the same names, which has added up to 120 MB, so a size from an older revision names it.
config:
  model_type: qwen3_5
  num_hidden_layers: 64
  full_attention_interval: 4
  hidden_size: 5120
  num_attention_heads: 24
  num_key_value_heads: 4
  head_dim: 256
  linear_num_key_heads: 16
  linear_num_value_heads: 48
  linear_key_head_dim: 128
  linear_value_head_dim: 128
  linear_conv_kernel_dim: 4
  intermediate_size: 17408
  mtp_num_hidden_layers: 1
  vocab_size: 248320
  max_position_embeddings: 262144

checkpoints:
  Qwen/Qwen3.8-27B: 55563006776
  Qwen/Qwen3.8-27B-FP8: 30866866928
  Inferact/Qwen3.8-27B-NVFP4: 26381249312
  unsloth/Qwen3.8-27B-NVFP4: 23400000000  # from a user's report
  RedHatAI/Qwen3.8-27B-INT4: 19500000000

gguf_header_bytes: 11000000
gguf:
  unsloth/Qwen3.8-27B-GGUF:
    Qwen3.8-27B-Q8_0.gguf: {bytes: 29047086048}  # as of 4ca72078
    Qwen3.8-27B-UD-Q6_K_XL.gguf: {bytes: 25299061664}  # as of 4ca72078
    Qwen3.8-27B-UD-Q5_K_XL.gguf: {bytes: 20876938144}  # as of 4ca72078
    Qwen3.8-27B-UD-Q5_K_M.gguf: {bytes: 19870878624}
    Qwen3.8-27B-UD-Q4_K_XL.gguf: {bytes: 17559178144}  # as of 4ca72078
    Qwen3.8-27B-UD-Q4_K_M.gguf: {bytes: 16564259744}
    Qwen3.8-27B-UD-IQ4_XS.gguf: {bytes: 14352911264}
    Qwen3.8-27B-UD-Q3_K_XL.gguf: {bytes: 13146393504}
    Qwen3.8-27B-UD-IQ3_XXS.gguf: {bytes: 10934860704}  # as of 4ca72078
    Qwen3.8-27B-UD-Q2_K_XL.gguf: {bytes: 9948666784}
    mmproj-F16.gguf: {bytes: 927607488}
    mmproj-BF16.gguf: {bytes: 931146432}
mtp: [unsloth/Qwen3.8-27B-GGUF]
revisions:
  unsloth/Qwen3.8-27B-GGUF: 4af51b3542f775b0a8e4b310bfb3f17e01c306c9
