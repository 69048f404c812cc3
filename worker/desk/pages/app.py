"""The routes, and what every request passes through: a login, a form check, and safe headers."""

import re
import time
from collections.abc import Callable
from pathlib import Path

import structlog
import uvicorn
from sqlalchemy.exc import DBAPIError
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.datastructures import FormData
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import PlainTextResponse, Response
from starlette.routing import Route

from worker.desk import accounts, queue
from worker.desk.pages import reporting, reviewing
from worker.desk.pages.access import LOGIN_COOKIE, Desk, Visit, redirect
from worker.desk.storage.database import cause_of
from worker.web import stylesheet

MAX_FORM_BYTES = 2**16

_STATIC = Path(__file__).with_name("static")
_HEADERS = {
    "content-security-policy": (
        "default-src 'none'; style-src 'self'; script-src 'self'; connect-src 'self'; "
        "img-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    ),
    "cache-control": "no-store",
    "referrer-policy": "same-origin",
    "x-content-type-options": "nosniff",
}

View = Callable[[Visit], Response]
log = structlog.get_logger()


def create_server(desk: Desk, clock: Callable[[], float] = time.time) -> uvicorn.Server:
    settings = uvicorn.Config(
        _create_app(desk, clock),
        log_config=None,
        access_log=False,  # its lines would name authors
        proxy_headers=False,  # the pages must know who really connected
        server_header=False,
        ws="none",
        timeout_keep_alive=75,
        timeout_graceful_shutdown=10,
    )
    return uvicorn.Server(settings)


def _create_app(desk: Desk, clock: Callable[[], float]) -> Starlette:
    def route(path: str, view: View, method: str = "GET", *, public: bool = False) -> Route:
        async def endpoint(request: Request) -> Response:
            form = await _read_form(request) if method == "POST" else FormData()
            visit = Visit(desk, request, form, clock())
            response = await run_in_threadpool(_respond, visit, view, public)
            response.headers.update(_HEADERS)
            return response

        return Route(path, endpoint, methods=[method])

    return Starlette(
        routes=[
            _constant("/desk.css", stylesheet() + _static("desk.css"), "text/css"),
            _constant("/desk.js", _static("desk.js"), "text/javascript"),
            _constant("/icon.svg", _static("icon.svg"), "image/svg+xml"),
            _constant("/healthz", "ok\n", "text/plain"),
            route("/login", _show_login, public=True),
            route("/login", _log_in, "POST", public=True),
            route("/logout", _log_out, "POST"),
            route("/", lambda _: redirect("queue")),
            route("/queue", reviewing.show_queue),
            route("/queue", reviewing.act, "POST"),
            route("/record", reporting.show_record),
            route("/record", reviewing.act_on_record, "POST"),
            route("/overview", reporting.show_overview),
            route("/counts", reporting.show_counts),
            route("/counts.csv", reporting.show_counts),
            route("/{unknown}", _not_found),
        ]
    )


def _respond(visit: Visit, view: View, public: bool) -> Response:
    is_form = visit.request.method == "POST"
    try:
        visit.identify()
        if not (visit.moderator or public):
            here = f"{visit.request.url.path[1:]}?{visit.request.url.query}".removesuffix("?")
            return redirect("login", {"next": here, "said": "unsaved" * is_form})
        if is_form:
            visit.check_form()
        return view(visit)
    except HTTPException as refusal:
        return visit.page("problem.html", refusal.status_code, problem=refusal.detail)
    except DBAPIError as error:
        log.error("the database failed", cause=cause_of(error))
        problem = "The desk cannot use its database just now. Try again in a moment."
        return visit.page("problem.html", 503, problem=problem)


async def _read_form(request: Request) -> FormData:
    if int(request.headers.get("content-length", MAX_FORM_BYTES + 1)) > MAX_FORM_BYTES:
        raise HTTPException(
            413, f"A form must state its length, of {MAX_FORM_BYTES:,} bytes at most."
        )
    try:
        return await request.form(max_files=0)
    except ClientDisconnect:
        raise HTTPException(400) from None


def _show_login(visit: Visit, status: int = 200, problem: str | None = None) -> Response:
    if visit.moderator and not problem:
        return redirect("queue")
    if visit.query.get("said") == "unsaved":
        problem = problem or "Your login had expired, so your last action was not saved."
    with visit.database.read() as db:
        has_accounts = bool(accounts.names(db))
    return visit.page("login.html", status, problem=problem, has_accounts=has_accounts)


def _log_in(visit: Visit) -> Response:
    seconds = visit.config.login_hours * 3600
    name, password = visit.field("name"), visit.field("password")
    try:
        token = accounts.log_in(visit.database, name, password, visit.address, visit.now, seconds)
    except accounts.TooManyAttemptsError:
        minutes = accounts.ATTEMPT_SECONDS // 60
        return _show_login(visit, 429, f"Too many attempts. Try again in {minutes} minutes.")
    if token is None:
        log.warning("a login failed", address=visit.address)
        return _show_login(visit, 403, "That name and password do not match.")
    wanted = visit.query.get("next", "")
    is_ours = re.fullmatch(r"(queue|record|overview|counts)(\?[!-~]*)?", wanted)
    response = redirect(wanted if is_ours else "queue")
    visit.set_cookie(response, LOGIN_COOKIE, token, round(seconds))
    return response


def _log_out(visit: Visit) -> Response:
    with visit.database.write() as db:
        accounts.log_out(db, visit.request.cookies.get(LOGIN_COOKIE, ""))
        queue.release(db, visit.moderator)
    response = redirect("login")
    response.delete_cookie(LOGIN_COOKIE)
    return response


def _not_found(_: Visit) -> Response:
    raise HTTPException(404, "The desk has no such page.")


def _static(name: str) -> str:
    return (_STATIC / name).read_text("utf-8")


def _constant(path: str, content: str, media_type: str) -> Route:
    async def endpoint(_: Request) -> Response:
        return PlainTextResponse(content, 200, _HEADERS | {"cache-control": "no-cache"}, media_type)

    return Route(path, endpoint)
