"""Written by tools/bindgen. Do not edit."""
