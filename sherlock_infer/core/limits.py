"""How much one request may ask for."""

from pydantic import BaseModel, Field

from sherlock_infer.errors import InputError


class Limits(BaseModel):
    max_images: int = Field(8, ge=0, description="Images or documents in one request.")
    max_pages: int = Field(100, ge=0, description="Pages of PDFs and TIFFs in one request.")
    max_megapixels: float = Field(128, gt=0, description="Size of one image.")
    max_body_mb: float = Field(64, gt=0, description="Size of a request body or a fetched image.")
    max_rounds: int = Field(16, ge=0, description="Corrections in one request.")
    max_samples: int = Field(32, ge=1, description="Attempts in one vote.")

    def check(self, name: str, asked: int) -> None:
        """Refuse more `images`, `pages`, `rounds` or `samples` than allowed."""
        limit = getattr(self, f"max_{name}")
        if asked > limit:
            raise InputError(
                f"{asked} {name} is over the limit of {limit} (--max-{name})."
                + (" Choose some with `pages`, such as 1-3,7." if name == "pages" else ""),
                code="limit_exceeded",
                param=name,
            )
