"""Receivers, the outbox, and the notifier that delivers it."""
