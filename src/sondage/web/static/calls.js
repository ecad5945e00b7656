// Calls to the service. A token is kept for this tab alone, and is never a cookie, which the
// browser would send for other sites too.
"use strict";

const tokenForm = document.getElementById("token");
tokenForm.addEventListener("submit", (event) => {
  event.preventDefault();
  sessionStorage.setItem("token", tokenForm.elements.token.value.trim());
  tokenForm.hidden = true;
});

async function call(path, body) {
  const token = sessionStorage.getItem("token");
  const headers = { "Content-Type": "application/json" };
  if (/^[!-~]+$/.test(token ?? "")) headers.Authorization = `Bearer ${token}`;
  const response = await fetch(path, { method: body === undefined ? "GET" : "POST", headers, body });
  tokenForm.hidden = response.status !== 401;
  return response;
}

async function complaint(response) {
  const answer = await response.json().catch(() => ({}));
  return answer.detail ?? `The service failed (${response.status}). Its output says why.`;
}
