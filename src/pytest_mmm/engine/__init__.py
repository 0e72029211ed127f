"""The gate: what is enforced, what ran, and the verdict. Nothing here knows of pytest."""
