"""Where people look, from ordinary photos, videos and webcams."""
