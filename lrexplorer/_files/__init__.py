"""Readers of what people bring: configs, logs and live schedulers."""
