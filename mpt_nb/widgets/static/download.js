// Front end of DownloadButton: requests a file from the kernel, and saves it through the browser.

// The object URL must stay valid until the browser has started the download.
const URL_LIFETIME_MS = 60000;

export default {
  render({ model, el }) {
    // Every view of the widget receives the response. Only the view whose id matches saves it.
    let requestId;
    const button = Object.assign(document.createElement("button"), {
      className: "jupyter-button",
      textContent: model.get("label"),
      onclick() {
        button.disabled = true;
        requestId = Math.random();
        model.send({ request_id: requestId });
      },
    });
    model.on("msg:custom", (response, buffers) => {
      if (response.request_id !== requestId) return;
      button.disabled = false;
      // An empty name means that the kernel could not create the file.
      if (!response.name) return;
      const href = URL.createObjectURL(new Blob(buffers));
      Object.assign(document.createElement("a"), { href, download: response.name }).click();
      setTimeout(() => URL.revokeObjectURL(href), URL_LIFETIME_MS);
    });
    el.append(button);
  },
};
