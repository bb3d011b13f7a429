"""One module for each GPU maker, named after its entry in facts/makers.toml."""
