"""Django settings. `.env.example` lists every variable read here."""

from datetime import timedelta

from config import environment as env
from evaluation.engine.environment import seconds, stall_seconds
from registry import __version__
from registry.environment import home

EVALREG_ENVIRONMENT = env.environment
EVALREG_HOME = home(env.environment)
# None leaves it to the server: `serve` and `runserver` are open when bound to loopback.
EVALREG_REQUIRE_AUTH = env.switch("EVALREG_REQUIRE_AUTH")
EVALREG_ON_LOOPBACK = False
EVALREG_ALLOWED_HOSTS = env.items("EVALREG_ALLOWED_HOSTS")
EVALREG_TRUSTED_PROXIES = env.networks("EVALREG_TRUSTED_PROXIES")
EVALREG_PUBLIC_URL = env.origins("EVALREG_PUBLIC_URL")
EVALREG_LEASE_SECONDS = seconds(env.environment, "EVALREG_LEASE_SECONDS", 15)
EVALREG_STALL_SECONDS = stall_seconds(env.environment)
EVALREG_BROKER_URL = env.broker_url()
# Without Redis, each message is a file here.
EVALREG_BROKER_FOLDER = EVALREG_HOME / "broker"
# Named rather than imported, so that commands which queue nothing never load Celery.
EVALREG_CELERY_APP = "config.celery.app"

SECRET_KEY = env.secret_key(EVALREG_HOME)
DEBUG = False
# An API that is open without a token narrows this to loopback: see registry.api.access.
ALLOWED_HOSTS = (
    [*EVALREG_ALLOWED_HOSTS, "localhost", "127.0.0.1", "[::1]"] if EVALREG_ALLOWED_HOSTS else ["*"]
)
CSRF_TRUSTED_ORIGINS = env.origins("EVALREG_TRUSTED_ORIGINS")
# Cookies ignore ports, so Django's usual names would clash with a user's own local project.
SESSION_COOKIE_NAME = "evalreg_session"
CSRF_COOKIE_NAME = "evalreg_csrf"
EVALREG_HTTPS_ONLY = bool(CSRF_TRUSTED_ORIGINS) and all(
    origin.startswith("https://") for origin in CSRF_TRUSTED_ORIGINS
)
SESSION_COOKIE_SECURE = CSRF_COOKIE_SECURE = EVALREG_HTTPS_ONLY
CSRF_FAILURE_VIEW = "config.urls.csrf_failure"
# Model outputs are untrusted. If escaping ever fails, the browser still runs and loads nothing.
CONTENT_SECURITY_POLICY = {
    "DIRECTIVES": {
        "default-src": ["'self'"],
        "img-src": ["'self'", "data:"],
        "object-src": ["'none'"],
        "base-uri": ["'none'"],
        "form-action": ["'self'"],
        "frame-ancestors": ["'none'"],
    }
}
AUTH_PASSWORD_VALIDATORS = [
    {"NAME": "django.contrib.auth.password_validation.MinimumLengthValidator"},
    {"NAME": "django.contrib.auth.password_validation.CommonPasswordValidator"},
]
AUTHENTICATION_BACKENDS = [
    "axes.backends.AxesStandaloneBackend",
    "django.contrib.auth.backends.ModelBackend",
]
# Counted for the pair, so that a stranger's guesses do not lock the account's owner out.
AXES_LOCKOUT_PARAMETERS = [["username", "ip_address"]]
AXES_FAILURE_LIMIT = 10
AXES_COOLOFF_TIME = timedelta(minutes=15)
AXES_RESET_COOL_OFF_ON_FAILURE_DURING_LOCKOUT = False
AXES_RESET_ON_SUCCESS = True
AXES_DISABLE_ACCESS_LOG = True
AXES_LOCKOUT_CALLABLE = "registry.admin.login.too_many_failures"
AXES_CLIENT_STR_CALLABLE = "registry.admin.login.describe_client"

DATABASES = {"default": env.database(EVALREG_HOME)}
EVALREG_INBOX = env.inbox(EVALREG_HOME, DATABASES["default"])
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"
TIME_ZONE = "UTC"
USE_I18N = False

INSTALLED_APPS = [
    "registry",
    # Admin pages and the API are loaded with the routes, which commands do not need.
    "django.contrib.admin.apps.SimpleAdminConfig",
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.sessions",
    "django.contrib.messages",
    "django.contrib.staticfiles",
    "axes",
    "rest_framework",
    "drf_spectacular",
    "drf_spectacular_sidecar",
]
MIDDLEWARE = [
    "registry.middleware.believe_trusted_proxies",
    "registry.middleware.insist_on_https",
    "django.middleware.security.SecurityMiddleware",
    "csp.middleware.CSPMiddleware",
    "registry.api.access.guard_open_server",
    "registry.api.access.tolerate_trailing_slash",
    "whitenoise.middleware.WhiteNoiseMiddleware",
    "registry.middleware.ingest_first",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.common.CommonMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "django.contrib.messages.middleware.MessageMiddleware",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
    "axes.middleware.AxesMiddleware",
]
ROOT_URLCONF = "config.urls"
WSGI_APPLICATION = "config.wsgi.application"
TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        "APP_DIRS": True,
        "OPTIONS": {
            "context_processors": [
                "django.template.context_processors.request",
                "django.contrib.auth.context_processors.auth",
                "django.contrib.messages.context_processors.messages",
            ]
        },
    }
]
LOGIN_REDIRECT_URL = "/admin/"
DATA_UPLOAD_MAX_MEMORY_SIZE = 5 * 1024 * 1024

STATIC_URL = "/static/"
# Serves straight from the installed packages, so there is no collectstatic step.
WHITENOISE_USE_FINDERS = True

REST_FRAMEWORK = {
    "DEFAULT_AUTHENTICATION_CLASSES": [
        "registry.api.access.BearerAuthentication",
        "rest_framework.authentication.SessionAuthentication",
    ],
    "DEFAULT_PERMISSION_CLASSES": ["registry.api.access.HasRole"],
    "DEFAULT_PARSER_CLASSES": ["registry.api.parsers.StrictJSONParser"],
    "DEFAULT_RENDERER_CLASSES": ["rest_framework.renderers.JSONRenderer"],
    "DEFAULT_CONTENT_NEGOTIATION_CLASS": "registry.api.parsers.AlwaysJSON",
    "DEFAULT_METADATA_CLASS": None,
    "DEFAULT_SCHEMA_CLASS": "registry.api.schema.Schema",
    "EXCEPTION_HANDLER": "registry.api.errors.handle",
    "COERCE_DECIMAL_TO_STRING": False,
    "URL_FORMAT_OVERRIDE": None,
}
SPECTACULAR_SETTINGS = {
    "TITLE": "LLM Evaluation Registry",
    "DESCRIPTION": "Keep prompts and cases, run them, and learn whether a candidate regressed.",
    "VERSION": __version__,
    "OAS_VERSION": "3.1.0",
    "COMPONENT_SPLIT_REQUEST": True,
    "SCHEMA_PATH_PREFIX": r"/api(/workflows/\{workflowId\}(?=/))?",
    # Docstrings are written for this code's readers, not the API's.
    "DISABLE_DOCSTRING_DESCRIPTIONS": True,
    "SERVE_INCLUDE_SCHEMA": False,
    "SERVE_AUTHENTICATION": [],
    # The admin's cookie works too, but a browser does not let anyone type one in.
    "AUTHENTICATION_WHITELIST": ["registry.api.access.BearerAuthentication"],
    "SORT_OPERATIONS": False,
    "SWAGGER_UI_DIST": "SIDECAR",
    "SWAGGER_UI_FAVICON_HREF": "SIDECAR",
    "SWAGGER_UI_SETTINGS": {"deepLinking": True, "validatorUrl": None},
    "ENUM_NAME_OVERRIDES": {
        "WorkflowStatus": "registry.models.WorkflowStatus",
        "PromptStatus": "registry.models.PromptStatus",
        "RunStatus": "registry.models.RunStatus",
        "BatchStatus": "registry.models.BatchStatus",
    },
}

LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {"plain": {"format": "%(asctime)s %(levelname)s %(name)s %(message)s"}},
    "handlers": {"stderr": {"class": "logging.StreamHandler", "formatter": "plain"}},
    "root": {"handlers": ["stderr"], "level": "WARNING"},
    "loggers": {
        "registry": {"level": "INFO"},
        # A 4xx reply is the client's mistake, so it is not logged.
        "django.request": {"level": "ERROR"},
        # Its warnings quote whole addresses, and a webhook's address is a secret.
        "urllib3": {"level": "ERROR"},
    },
}
