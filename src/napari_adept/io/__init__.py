"""Readers, one per platform, and writers, one per export."""
