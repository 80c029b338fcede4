"""A request's fields, to the same options that the command line builds."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationError
from starlette.datastructures import UploadFile
from starlette.requests import Request

from standout.errors import OptionError
from standout.photos.read import read_photo
from standout.subject.options import Kind, Style, named_background

Upload = Annotated[bytes, Field(json_schema_extra={"format": "binary"})]


class Fields(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    file: Upload = Field(description="The photo")
    model: Literal["fast", "balanced", "best"] | None = Field(
        None, description="By default, the one that the service started with"
    )
    patches: Literal["auto"] | Annotated[int, Field(ge=0)] | None = Field(
        None, description="Closer looks: auto, or 0 to 4"
    )
    edges: bool = Field(True, description="Refine the edge at the photo's own resolution")
    format: str = Field(
        "png", description="png, webp, avif, tiff, jpeg; or json for the box, area and confidence alone"
    )
    quality: Annotated[int, Field(ge=1, le=100)] | None = Field(None, description="For JPEG, WebP and AVIF")

    def style(self, kind: Kind, max_megapixels: float) -> Style:
        return Style(kind)


class CutFields(Fields):
    background: str | None = Field(None, description="A colour, or blur")
    background_file: Upload | None = Field(None, description="A photo to put behind the subject")
    trim: bool = Field(False, description="Cut away the empty space around the subject")
    canvas: str | None = Field(None, description="Scale the subject into the middle of this size, such as 1000x1000")
    margin: str | None = Field(None, description="Space on each side: 5% or 20px")
    true_colours: bool = Field(True, description="Take the old background's colour out of soft edges")

    def style(self, kind: Kind, max_megapixels: float) -> Style:
        if self.background and self.background_file:
            raise OptionError("send background or background_file, not both")
        photo = read_photo(self.background_file, "background", max_megapixels) if self.background_file else None
        background = named_background(self.background) if self.background else photo  # never a path
        return Style.of(kind, background, self.trim, self.canvas, self.margin, None, self.true_colours, max_megapixels)


class CropFields(Fields):
    aspect: str = Field(description="Width to height, such as 1:1")
    margin: str | None = Field(None, description="Crop tightly, with this space: 5% or 20px")

    def style(self, kind: Kind, max_megapixels: float) -> Style:
        return Style.of(kind, margin=self.margin, aspect=self.aspect)


FIELDS: dict[Kind, type[Fields]] = {"cut": CutFields, "mask": Fields, "crop": CropFields, "explain": Fields}


async def read_fields(request: Request, kind: Kind) -> Fields:
    """Options may come in the form or in the query. Uploads are closed, and so deleted, once they are read."""
    given: dict[str, Any] = {key: value for key, value in request.query_params.items() if value}
    async with request.form(max_files=2, max_fields=20) as form:
        if len(form.getlist("file")) != 1 or not isinstance(form["file"], UploadFile):
            raise OptionError("upload one photo as the multipart field `file`; paths and URLs are not opened")
        for key, value in form.items():
            if isinstance(value, UploadFile):
                given["background_file" if key == "background" else key] = await value.read()
            elif value:
                given[key] = value
    try:
        return FIELDS[kind].model_validate(given)
    except ValidationError as error:
        fault = error.errors()[0]
        cause = f"no such option for {kind}" if fault["type"] == "extra_forbidden" else fault["msg"]
        raise OptionError(f"{fault['loc'][0]}: {cause}") from None
