"""What `scripts/stubs.py` writes for editors."""
