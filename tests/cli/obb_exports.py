"""Scenes with oriented boxes, as labelling tools write them."""

import random
from dataclasses import dataclass

import numpy as np
from made_data import SIZE, Scene, names_in, put, scenes, shape, write_coco, write_yolo
from tool_exports import (
    HEIGHT,
    WIDTH,
    element,
    studio_box,
    with_pictures,
    write_cvat_shapes,
    write_dota,
    write_labelme_shapes,
    write_studio_results,
)


@dataclass
class Turned:
    """Clockwise about its centre."""

    name: str
    x: float
    y: float
    width: float
    height: float
    degrees: float

    @property
    def corners(self):
        along = np.exp(1j * np.radians(self.degrees))
        offsets = np.array([-1, 1, 1, -1]) * self.width / 2 + 1j * np.array([-1, -1, 1, 1]) * self.height / 2
        corners = self.x + 1j * self.y + along * offsets
        return np.stack([corners.real, corners.imag], 1)

    @property
    def unturned(self):
        return self.x - self.width / 2, self.y - self.height / 2, self.x + self.width / 2, self.y + self.height / 2


def turned_scenes(seed=0):
    """Either side may be the long one. Some boxes are upright, and some reach outside the picture."""
    rng = random.Random(seed)
    made = scenes(seed)
    for scene in made:
        for index, (name, x1, y1, x2, y2) in enumerate(scene.objects):
            degrees = rng.choice([0, 90, *(rng.uniform(0, 360) for _ in range(6))])
            scene.objects[index] = Turned(name, (x1 + x2) / 2, (y1 + y2) / 2, x2 - x1, y2 - y1, degrees)
    made[0].objects[0] = Turned("cat", 4, 30, 30, 8, 25)
    return made


def upright_scenes(made):
    return [Scene(scene.split, scene.stem, [(box.name, *box.unturned) for box in scene.objects]) for scene in made]


def write_yolo_obb(root, made):
    names = names_in(upright_scenes(made))
    write_yolo(root, upright_scenes(made))
    for scene in made:
        rows = [[names.index(box.name), *(box.corners / SIZE).round(6).flat] for box in scene.objects]
        put(root / "labels" / scene.split / f"{scene.stem}.txt", "".join(" ".join(map(str, r)) + "\n" for r in rows))
    return root


def write_dota_obb(root, made):
    write_dota(root, upright_scenes(made))
    for scene in made:
        rows = [" ".join(map(str, box.corners.round(4).flat)) + f" {box.name} 0\n" for box in scene.objects]
        put(root / scene.split / "labelTxt" / f"{scene.stem}.txt", "".join(rows))
    return root


def write_rolabelimg(root, made):
    with_pictures(root, made)
    for scene in made:
        objects = ""
        for box in scene.objects:
            numbers = {
                "cx": box.x,
                "cy": box.y,
                "w": box.width,
                "h": box.height,
                "angle": np.radians(box.degrees % 180),
            }
            inside = "".join(element(tag, value) for tag, value in numbers.items())
            objects += f"<object><type>robndbox</type><name>{box.name}</name><robndbox>{inside}</robndbox></object>"
        size = f"<size><width>{WIDTH}</width><height>{HEIGHT}</height></size>"
        put(root / scene.split / f"{scene.stem}.xml", element("annotation", size + objects))
    return root


def write_cvat_obb(root, made):
    def shapes_of(_, box):
        x1, y1, x2, y2 = box.unturned
        turn = {"rotation": box.degrees} if box.degrees else {}
        return element("box", label=box.name, xtl=x1, ytl=y1, xbr=x2, ybr=y2, **turn)

    return write_cvat_shapes(root, made, shapes_of)


def write_cvat_coco_obb(root, made):
    def add_angles(split, document):
        boxes = [box for scene in made if scene.split == split for box in scene.objects]
        for annotation, box in zip(document["annotations"], boxes, strict=True):
            annotation |= {"segmentation": [], "attributes": {"occluded": False, "rotation": box.degrees}}

    return write_coco(root, upright_scenes(made), add_angles)


def write_studio_obb(root, made):
    def results_of(_, box):
        x, y = box.corners[0]
        yield studio_box(box.name, x, y, x + box.width, y + box.height, rotation=box.degrees)

    return write_studio_results(root, made, results_of)


def write_labelme_obb(root, made):
    return write_labelme_shapes(
        root, made, lambda _, box: [shape(box.name, "oriented_rectangle", box.corners.tolist())]
    )


def write_anylabeling_obb(root, made):
    return write_labelme_shapes(
        root,
        made,
        lambda _, box: [shape(box.name, "rotation", box.corners.tolist(), direction=np.radians(box.degrees))],
    )


OBB_EXPORTS = {
    "yolo": write_yolo_obb,
    "dota": write_dota_obb,
    "rolabelimg": write_rolabelimg,
    "cvat": write_cvat_obb,
    "cvat-coco": write_cvat_coco_obb,
    "label-studio": write_studio_obb,
    "labelme": write_labelme_obb,
    "x-anylabeling": write_anylabeling_obb,
}
