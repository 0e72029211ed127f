"""Bytes or objects in, labelled and lazily loaded groups out."""
