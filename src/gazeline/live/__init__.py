"""The live page and its server. The browser owns the webcam and the full screen; the server does the estimating."""
