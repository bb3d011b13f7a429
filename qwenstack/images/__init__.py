"""Images: where their sources come from, which CUDA they need, how they are built and what they support."""
