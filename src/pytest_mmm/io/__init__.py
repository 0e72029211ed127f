"""Bytes or objects in; labelled, lazily loaded groups and tables out."""
