"""Who is asking, and whether a form really came from one of the desk's pages."""

import hmac
import secrets
from collections.abc import Mapping
from dataclasses import dataclass, field
from ipaddress import ip_address, ip_network
from typing import Any
from urllib.parse import urlencode

from starlette.datastructures import FormData
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import HTMLResponse, RedirectResponse, Response

from worker.config import Config
from worker.desk import accounts
from worker.desk.pages.rendering import TEMPLATES
from worker.desk.storage.database import Database

LOGIN_COOKIE = "flagline_login"
CSRF_COOKIE = "flagline_csrf"
BLUR_COOKIE = "flagline_blur"
MAX_NAME_CHARS = 200


@dataclass
class Desk:
    """What the pages and the background jobs share. `troubles` says why a job is stuck."""

    config: Config
    database: Database
    config_name: str | None = None
    troubles: dict[str, str] = field(default_factory=dict)


class Visit:
    """One request. `moderator` is empty until `identify` has found one."""

    def __init__(self, desk: Desk, request: Request, form: FormData, now: float) -> None:
        self.desk, self.request, self.form, self.now = desk, request, form, now
        self.config, self.database = desk.config.desk, desk.database
        self.query = request.query_params
        self.moderator = ""
        self.csrf_token = request.cookies.get(CSRF_COOKIE) or secrets.token_urlsafe(24)

    def identify(self) -> None:
        if header := self.config.user_header:
            names = self.request.headers.getlist(header)
            if not (self._is_from_proxy() and len(names) == 1 and names[0]):
                raise HTTPException(403, "Open the desk through your organisation's login.")
            self.moderator = names[0].encode("latin-1").decode(errors="replace")[:MAX_NAME_CHARS]
        elif token := self.request.cookies.get(LOGIN_COOKIE):
            with self.database.read() as db:
                self.moderator = accounts.logged_in(db, token, self.now) or ""

    def check_form(self) -> None:
        """The token must match its cookie. A sibling site could set both, hence the header too."""
        is_ours = self.request.headers.get("sec-fetch-site", "none") in ("same-origin", "none")
        if not (
            is_ours and hmac.compare_digest(self.field("csrf").encode(), self.csrf_token.encode())
        ):
            raise HTTPException(403, "This form is out of date. Reload the page and try again.")

    @property
    def address(self) -> str:
        forwarded = ",".join(self.request.headers.getlist("x-forwarded-for"))
        if forwarded and self._is_from_proxy():
            return forwarded.rpartition(",")[2].strip()[:64]
        return self._peer

    def field(self, name: str) -> str:
        return str(self.form.get(name, ""))

    def page(self, template: str, status: int = 200, **values: Any) -> Response:
        blurred = self.request.cookies.get(BLUR_COOKIE) == "1"
        html = TEMPLATES.get_template(template).render(values, visit=self, blurred=blurred)
        response = HTMLResponse(html, status)
        if CSRF_COOKIE not in self.request.cookies:
            self.set_cookie(response, CSRF_COOKIE, self.csrf_token)
        return response

    def set_cookie(
        self, response: Response, name: str, value: str, seconds: int | None = None
    ) -> None:
        headers = self.request.headers
        is_https = headers.get("x-forwarded-proto") == "https" or headers.get(
            "origin", ""
        ).startswith("https:")
        response.set_cookie(name, value, seconds, secure=is_https, httponly=True, samesite="lax")

    @property
    def _peer(self) -> str:
        return self.request.client.host if self.request.client else ""

    def _is_from_proxy(self) -> bool:
        return any(ip_address(self._peer) in ip_network(one) for one in self.config.trusted_proxies)


def redirect(page: str, query: Mapping[str, object] | None = None) -> Response:
    given = urlencode({name: value for name, value in (query or {}).items() if value})
    return RedirectResponse(f"{page}?{given}" if given else page, 303)


def whole_number(text: str | None) -> int | None:
    if not text:
        return None
    if not (text.isascii() and text.isdecimal() and len(text) < 16):
        raise HTTPException(400, "The address or the form is not one of the desk's.")
    return int(text)
