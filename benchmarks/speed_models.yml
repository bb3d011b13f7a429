# What benchmarks/speed.py must know of the models in its rows, by a pattern for their names.
# `gigabytes` are file sizes from public listings, for rows that state none.
'Qwen3\.[568]-27B':
  config: &hybrid
    model_type: qwen3_5
    num_hidden_layers: 64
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
  gigabytes: {Q4_K_M: 17.11, UD-IQ2_XXS: 9.01, NVFP4: 21.9}

'Qwen3\.5-9B':
  config:
    <<: *hybrid
    num_hidden_layers: 32
    hidden_size: 4096
    num_attention_heads: 16
    linear_num_value_heads: 32
    intermediate_size: 12288

'Qwen3\.[56]-35B-A3B':
  config: &experts
    <<: *hybrid
    model_type: qwen3_5_moe
    num_hidden_layers: 40
    hidden_size: 2048
    num_attention_heads: 16
    num_key_value_heads: 2
    linear_num_value_heads: 32
    num_experts: 256
    num_experts_per_tok: 8
    moe_intermediate_size: 512
  gigabytes: {UD-Q4_K_XL: 22.85, FP8: 37.5, NVFP4: 23.4}

'Qwen3\.5-122B-A10B':
  config:
    <<: *experts
    num_hidden_layers: 48
    hidden_size: 3072
    num_attention_heads: 32
    linear_num_value_heads: 64
    moe_intermediate_size: 1024

'Qwen3-30B-A3B':
  config:
    model_type: qwen3_moe
    num_hidden_layers: 48
    hidden_size: 2048
    num_attention_heads: 32
    num_key_value_heads: 4
    head_dim: 128
    num_experts: 128
    num_experts_per_tok: 8
    moe_intermediate_size: 768
    vocab_size: 151936
    max_position_embeddings: 262144
