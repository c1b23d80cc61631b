from django.contrib.admin import apps


class AdminConfig(apps.AdminConfig):
    default_site = "approvals.web.admin_site.AdminSite"
