"""One module per file format, each registered in `io.format_registry.FORMATS`."""
