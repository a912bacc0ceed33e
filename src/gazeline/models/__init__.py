"""The papers' networks. `spec` and `registry` describe them without torch; `network` builds them."""
