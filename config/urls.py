from django.urls import include, path
from django.views.generic import RedirectView

from registry import admin

urlpatterns = [
    path("", RedirectView.as_view(pattern_name="admin:index")),
    path("admin/", admin.site.urls),
    path("", include("registry.api.urls")),
]

csrf_failure = admin.site.csrf_failure
handler400 = "registry.api.errors.bad_request"
handler500 = "registry.api.errors.server_error"
