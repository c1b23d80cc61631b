"""Django admin. It changes settings through the services, and shows everything else read-only."""

from django.contrib import admin

from . import accounts, agents, notifications, records

__all__ = ["accounts", "agents", "notifications", "records"]

admin.site.site_header = admin.site.site_title = "Approval Console"
admin.site.index_title = "Administration"
