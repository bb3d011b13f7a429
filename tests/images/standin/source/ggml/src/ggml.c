int ggml_ready(void) { return 1; }
