// Front end of UploadButton: sends the name, the size and the content of a file to the kernel.
// The content is omitted if the size exceeds the trait `max_bytes`.

export default {
  render({ model, el }) {
    const input = Object.assign(document.createElement("input"), { type: "file", hidden: true });
    const button = Object.assign(document.createElement("button"), {
      className: "jupyter-button",
      textContent: model.get("label"),
      onclick: () => input.click(),
    });
    input.onchange = async () => {
      const [file] = input.files;
      if (!file) return;
      const buffers = file.size <= model.get("max_bytes") ? [await file.arrayBuffer()] : [];
      model.send({ name: file.name, size: file.size }, undefined, buffers);
      // Without this reset, selecting the same file after correcting it fires no change event.
      input.value = "";
    };
    el.append(button, input);
  },
};
