"""Where slots live: in threads, on a private Ray, or on a cluster."""
