"""Widgets that the dashboard's pages share."""
