"""The Django admin door. It manages settings through the services, and only reads the record."""

from django.contrib import admin

from . import accounts, agents, notifications, records

__all__ = ["accounts", "agents", "notifications", "records"]

admin.site.site_header = admin.site.site_title = "Approval Console"
admin.site.index_title = "Administration"
