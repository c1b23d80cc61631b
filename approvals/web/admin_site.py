"""The site of Django admin. It is apart from `approvals.admin`, which needs the site in order to be imported."""

from typing import Any

from django.contrib import admin

from .double_clicks import acts_once


class AdminSite(admin.AdminSite):
    site_header = site_title = "Approval Console"
    index_title = "Administration"

    def admin_view(self, view: Any, cacheable: bool = False) -> Any:
        return super().admin_view(acts_once(view), cacheable)
