"""Telling webhooks and people about batches."""
