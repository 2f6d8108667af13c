"""Scenes as labelling tools and public datasets write them. `extra` is more fields for each object."""

import csv
import io
from itertools import groupby
from xml.sax.saxutils import quoteattr

import numpy as np
from made_data import SIZE, labelme_document, names_in, picture, put
from PIL import Image

WIDTH, HEIGHT = SIZE
NO_FIELDS = {}


def by_split(made):
    return [(split, list(group)) for split, group in groupby(made, lambda scene: scene.split)]


def with_pictures(root, made, folder="{}"):
    for scene in made:
        picture(root / folder.format(scene.split) / f"{scene.stem}.jpg")
    return by_split(made)


def save(file, values):
    file.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(values).save(file)
    return file


def table(rows):
    text = io.StringIO()
    csv.writer(text).writerows(rows)
    return text.getvalue()


def element(tag, inside="", **attributes):
    return f"<{tag}{''.join(f' {key}={quoteattr(str(value))}' for key, value in attributes.items())}>{inside}</{tag}>\n"


def cvat_image(name, shapes, **more):
    return element("image", "".join(shapes), id=0, name=name, width=WIDTH, height=HEIGHT, **more)


def write_cvat(root, made, extra=NO_FIELDS):
    with_pictures(root, made, "images/{}")
    images = [
        cvat_image(
            f"{scene.stem}.jpg",
            [
                element("box", label=n, occluded=0, xtl=a, ytl=b, xbr=c, ybr=d, **extra)
                for n, a, b, c, d in scene.objects
            ],
            subset=scene.split.title(),
        )
        for scene in made
    ]
    put(root / "annotations.xml", element("annotations", "<version>1.1</version>" + "".join(images)))
    return root


def studio_result(kind, name, **value):
    size = {"original_width": WIDTH, "original_height": HEIGHT}
    return size | {
        "type": kind,
        "from_name": "label",
        "to_name": "image",
        "value": value | ({kind: [name]} if name else {}),
    }


def studio_task(name, results, **more):
    return {"id": 1, "data": {"image": f"/data/upload/3/a8ff6afc-{name}"}, "annotations": [{"result": results}]} | more


def studio_box(name, x1, y1, x2, y2, **extra):
    across, down = 100 / WIDTH, 100 / HEIGHT
    return studio_result(
        "rectanglelabels", name, x=x1 * across, y=y1 * down, width=(x2 - x1) * across, height=(y2 - y1) * down, **extra
    )


def write_label_studio(root, made, extra=NO_FIELDS):
    for split, group in with_pictures(root, made):
        tasks = [
            studio_task("", [studio_box(*item, **extra) for item in scene.objects], data={"image": f"{scene.stem}.jpg"})
            for scene in group
        ]
        put(root / f"{split}.json", tasks)
    return root


def via_image(name, regions):
    regions = [{"shape_attributes": shape, "region_attributes": attributes} for shape, attributes in regions]
    return {f"{name}123": {"filename": name, "size": 123, "regions": regions, "file_attributes": {}}}


def write_via(root, made, extra=NO_FIELDS):
    for split, group in with_pictures(root, made):
        document = {}
        for scene in group:
            regions = [
                ({"name": "rect", "x": a, "y": b, "width": c - a, "height": d - b}, {"label": n} | extra)
                for n, a, b, c, d in scene.objects
            ]
            document |= via_image(f"{scene.stem}.jpg", regions)
        put(root / split / "via_region_data.json", document)
    return root


def write_createml(root, made, extra=NO_FIELDS):
    def box(name, x1, y1, x2, y2):
        return {
            "label": name,
            "coordinates": {"x": (x1 + x2) / 2, "y": (y1 + y2) / 2, "width": x2 - x1, "height": y2 - y1},
        } | extra

    for split, group in with_pictures(root, made):
        images = [
            {"image": f"{scene.stem}.jpg", "annotations": [box(*item) for item in scene.objects]} for scene in group
        ]
        put(root / split / "_annotations.createml.json", images)
    return root


def vott_asset(scene, extra=NO_FIELDS):
    regions = [
        {
            "id": "r",
            "type": "RECTANGLE",
            "tags": [n],
            "boundingBox": {"left": a, "top": b, "width": c - a, "height": d - b},
        }
        | extra
        for n, a, b, c, d in scene.objects
    ]
    asset = {
        "name": f"{scene.stem}.jpg",
        "path": "file:C:/x.jpg",
        "size": {"width": WIDTH, "height": HEIGHT},
        "state": 2,
        "type": 1,
    }
    return {"asset": asset, "regions": regions, "version": "2.2.0"}


def write_vott(root, made, extra=NO_FIELDS):
    for split, group in with_pictures(root, made):
        put(
            root / split / "pets-export.json",
            {"name": "pets", "assets": {scene.stem: vott_asset(scene, extra) for scene in group}},
        )
    return root


def write_csv(root, made, extra=NO_FIELDS):
    for split, group in with_pictures(root, made):
        header = ["filename", "width", "height", "class", "xmin", "ymin", "xmax", "ymax", *extra]
        rows = [[f"{scene.stem}.jpg", *SIZE, *item, *extra.values()] for scene in group for item in scene.objects]
        put(root / f"{split}_labels.csv", table([header, *rows]))
    return root


def write_open_images(root, made, extra=NO_FIELDS):
    put(
        root / "annotations/class-descriptions-boxable.csv",
        table([f"/m/{name[:2]}", name] for name in [*names_in(made), "zebra"]),
    )
    for split, group in with_pictures(root, made, "images/{}"):
        header = ["ImageID", "Source", "LabelName", "Confidence", "XMin", "XMax", "YMin", "YMax", "IsOccluded", *extra]
        rows = [
            [scene.stem, "xclick", f"/m/{n[:2]}", 1, a / WIDTH, c / WIDTH, b / HEIGHT, d / HEIGHT, -1, *extra.values()]
            for scene in group
            for n, a, b, c, d in scene.objects
        ]
        put(root / f"annotations/{split}-annotations-bbox.csv", table([header, *rows]))
    return root


def write_kitti(root, made):
    for split, group in with_pictures(root, made, "training/image_2"):
        put(root / "ImageSets" / f"{split}.txt", "".join(f"{scene.stem}\n" for scene in group))
    for scene in made:
        rows = [f"{n} 0.00 0 -10 {a} {b} {c} {d} -1 -1 -1 -1000 -1000 -1000 -10\n" for n, a, b, c, d in scene.objects]
        put(root / "training/label_2" / f"{scene.stem}.txt", "".join(rows))
    return root


def write_dota(root, made):
    with_pictures(root, made, "{}/images")
    for scene in made:
        rows = [f"{a} {b} {c} {b} {c} {d} {a} {d} {n} 0\n" for n, a, b, c, d in scene.objects]
        put(root / scene.split / "labelTxt" / f"{scene.stem}.txt", "imagesource:GoogleEarth\ngsd:0.1\n" + "".join(rows))
    return root


def write_panoptic(root, made, extra=NO_FIELDS):
    names = [*names_in(made), "sky"]
    for split, group in with_pictures(root, made, "{}2017"):
        annotations = []
        for index, scene in enumerate(group):
            colours = np.full((HEIGHT, WIDTH, 3), (9, 0, 0), np.uint8)
            segments = [{"id": 9, "category_id": len(names) - 1}]
            for number, (name, x1, y1, x2, y2) in enumerate(scene.objects, 1):
                colours[y1:y2, x1:x2] = (1, 2, number)
                segments.append(
                    {"id": 1 + 2 * 256 + number * 65536, "category_id": names.index(name), "iscrowd": 0} | extra
                )
            save(root / f"annotations/panoptic_{split}2017/{scene.stem}.png", colours)
            annotations.append({"image_id": index, "file_name": f"{scene.stem}.png", "segments_info": segments})
        document = {
            "images": [
                {"id": i, "file_name": f"{scene.stem}.jpg", "width": WIDTH, "height": HEIGHT}
                for i, scene in enumerate(group)
            ],
            "annotations": annotations,
            "categories": [{"id": i, "name": name, "isthing": int(name != "sky")} for i, name in enumerate(names)],
        }
        put(root / f"annotations/panoptic_{split}2017.json", document)
    return root


def brush_bytes(mask):
    """Label Studio's packing of an RGBA picture: the first pixel as listed samples, and the rest as repeats."""
    samples = np.repeat(mask.ravel(), 4).tolist()
    bits = f"{len(samples):032b}{7:05b}" + "".join(f"{size - 1:04b}" for size in (3, 4, 8, 16))
    bits += f"000{3:03b}" + "".join(f"{sample:08b}" for sample in samples[:4])
    for value, run in groupby(samples[4:]):
        bits += f"111{len(list(run)) - 1:016b}{value:08b}"
    return [int(bits[at : at + 8].ljust(8, "0"), 2) for at in range(0, len(bits), 8)]


WITH_FIELDS = {
    "cvat": write_cvat,
    "label-studio": write_label_studio,
    "via": write_via,
    "createml": write_createml,
    "vott": write_vott,
    "csv": write_csv,
    "open-images": write_open_images,
    "panoptic": write_panoptic,
}
EXPORTS = WITH_FIELDS | {"kitti": write_kitti, "dota": write_dota}


def write_cvat_shapes(root, made, shapes_of, meta=""):
    with_pictures(root, made, "images/{}")
    images = [
        cvat_image(f"{scene.stem}.jpg", [shapes_of(*pair) for pair in enumerate(scene.objects, 1)], subset=scene.split)
        for scene in made
    ]
    put(root / "annotations.xml", element("annotations", meta + "".join(images)))
    return root


def write_studio_results(root, made, results_of):
    for split, group in with_pictures(root, made):
        tasks = [
            studio_task(
                "",
                [result for pair in enumerate(scene.objects) for result in results_of(*pair)],
                data={"image": f"{scene.stem}.jpg"},
            )
            for scene in group
        ]
        put(root / f"{split}.json", tasks)
    return root


def write_labelme_shapes(root, made, shapes_of):
    with_pictures(root, made)
    for scene in made:
        shapes = [one for pair in enumerate(scene.objects) for one in shapes_of(*pair)]
        put(root / scene.split / f"{scene.stem}.json", labelme_document(scene.stem, shapes))
    return root
