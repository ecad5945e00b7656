// Sends the examples on the API's page.
"use strict";

for (const form of document.querySelectorAll("form[data-path]")) {
  form.addEventListener("submit", async (event) => {
    event.preventDefault();
    const textContent = await call(form.dataset.path, form.elements.body?.value)
      .then(async (response) => `${response.status}\n${JSON.stringify(await response.json(), null, 2)}`)
      .catch(() => "The service did not answer.");
    Object.assign(form.querySelector("pre"), { textContent, hidden: false });
  });
}
