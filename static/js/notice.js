// The message that floats over the page.

const notice = document.getElementById("notice");
notice.querySelector("button").addEventListener("click", dismiss);

export function tell(text) {
  notice.querySelector(".text").textContent = text;
  notice.hidden = false;
}

export function dismiss() {
  notice.hidden = true;
}
