"""One HTML page that shows what the caches hold."""
