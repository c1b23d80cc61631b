// Back loads a form afresh but refills it. It keeps its first id, so that sending it again counts as a repeat.

const field = document.querySelector("input[name=form_id]");
const [navigation] = performance.getEntriesByType("navigation");

if (navigation?.type === "back_forward" && history.state?.formId) field.value = history.state.formId;
history.replaceState({ formId: field.value }, "");
