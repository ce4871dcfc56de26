"""Pages that are one file and need no network."""

import base64
from pathlib import Path
from typing import Any

import jinja2

from pca_jax.files import write_text
from pca_jax.wording import counted, listed, with_interval


def write_page(path: Path, template_name: str, **context: Any) -> None:
    """Render a template of `templates/`, escaping every value."""
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("pca_jax.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(counted=counted, listed=listed, with_interval=with_interval)
    write_text(path, environment.get_template(template_name).render(**context))


def data_uri(content: bytes, media_type: str) -> str:
    return f"data:{media_type};base64,{base64.b64encode(content).decode()}"
