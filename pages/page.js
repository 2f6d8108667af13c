// What every page does.

for (const gallery of document.querySelectorAll(".gallery")) {
  const pictures = [...gallery.querySelectorAll("img")];
  const draw = (position) => ({
    title: pictures[position].alt,
    content: [element("img", { src: pictures[position].src })],
  });
  for (const [position, picture] of pictures.entries())
    enlargeable(picture, () => new Viewer({ count: pictures.length, position, draw, hasMarks: false }));
}

// In a notebook's frame, a link to a part of the page would load the notebook's own address.
for (const link of document.querySelectorAll("a[href^='#']")) {
  link.onclick = (event) => {
    event.preventDefault();
    document.getElementById(link.getAttribute("href").slice(1)).scrollIntoView();
  };
}

if (document.body.classList.contains("live")) setInterval(() => Viewer.open || location.reload(), 60000);
