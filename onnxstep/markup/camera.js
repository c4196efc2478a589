const LARGEST_FIT = 1.3;
const TALL_PANE = 600; // beyond this, as on the full screen, pictures grow with the pane
const SMALLEST_LEGIBLE = 0.55;
const READING_SCALE = 0.9;

// What part of a picture is seen: the point in the middle of a pane, and the pixels per unit.
class Camera {
  x = 0;
  y = 0;
  scale = 1;

  fit(bounds, pane) {
    const largest = LARGEST_FIT * Math.max(1, pane.height / TALL_PANE);
    this.scale = Math.min(pane.width / bounds.width, pane.height / bounds.height, largest);
    this.lookAt(bounds);
  }

  // Fit the picture if it can be read that way. Otherwise come closer to `focus`.
  frame(bounds, focus, pane) {
    this.fit(bounds, pane);
    if (this.scale >= SMALLEST_LEGIBLE) return;
    const snug = Math.min(pane.width / focus.width, pane.height / focus.height);
    this.scale = Math.max(SMALLEST_LEGIBLE, Math.min(snug, READING_SCALE));
    this.lookAt(focus);
    this.x = keptInside(this.x, pane.width / this.scale, bounds.x, bounds.width);
    this.y = keptInside(this.y, pane.height / this.scale, bounds.y, bounds.height);
  }

  lookAt(box) {
    this.x = box.x + box.width / 2;
    this.y = box.y + box.height / 2;
  }

  sees(box, pane) {
    const view = this.view(pane);
    return (
      box.x >= view.x &&
      box.y >= view.y &&
      box.x + box.width <= view.x + view.width &&
      box.y + box.height <= view.y + view.height
    );
  }

  pan(dx, dy) {
    this.x -= dx / this.scale;
    this.y -= dy / this.scale;
  }

  // The point that is (dx, dy) pixels from the middle of the pane stays where it is.
  zoom(factor, dx = 0, dy = 0) {
    this.pan(-dx, -dy);
    this.scale = Math.min(Math.max(this.scale * factor, 0.01), 6);
    this.pan(dx, dy);
  }

  view(pane) {
    const [width, height] = [pane.width / this.scale, pane.height / this.scale];
    return { x: this.x - width / 2, y: this.y - height / 2, width, height };
  }
}

function keptInside(middle, seen, start, length) {
  if (seen >= length) return start + length / 2;
  return Math.min(Math.max(middle, start + seen / 2), start + length - seen / 2);
}

function around(boxes) {
  const x = Math.min(...boxes.map((box) => box.x));
  const y = Math.min(...boxes.map((box) => box.y));
  const width = Math.max(...boxes.map((box) => box.x + box.width)) - x;
  const height = Math.max(...boxes.map((box) => box.y + box.height)) - y;
  return { x, y, width, height };
}
