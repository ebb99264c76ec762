"""Swagger UI, under a content security policy of its own."""

from csp.constants import NONCE, SELF, UNSAFE_INLINE
from csp.decorators import csp_update
from drf_spectacular.views import SpectacularSwaggerView

# It starts from an inline script, and styles its parts inline.
swagger_ui = csp_update({"script-src": [SELF, NONCE], "style-src": [SELF, UNSAFE_INLINE]})(
    SpectacularSwaggerView.as_view(template_name="registry/swagger.html")
)
