"""Photos, videos and cameras in; overlays out. Import from the modules, so that each decoder loads only when used."""
