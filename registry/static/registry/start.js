// The start form: a model brings back the settings that it last ran with, and takes its own away.
"use strict";
{
  const list = document.getElementById("model-names");
  const models = [...list.options].map((option) => JSON.parse(option.dataset.model));
  const fields = document.getElementById("id_model_name").form.elements;
  const IDENTITY = ["provider", "endpoint", "model_name"];
  const OF_ONE_MODEL = ["model_version", "pricing"];
  const REMEMBERED = [...OF_ONE_MODEL, "repeats", "concurrency"].filter((name) => fields[name]);
  // A copy of a batch is made to be compared with it, so it keeps that batch's repeats.
  const chosen = new Set(new URLSearchParams(location.search).has("from") ? ["repeats"] : []);
  const spelt = (value) => (value && typeof value === "object" ? JSON.stringify(value, null, 2) : (value ?? ""));

  function recall() {
    const known = models.find((model) => IDENTITY.every((name) => (model[name] ?? "") === fields[name].value.trim()));
    const values = known ?? { model_version: null, pricing: null };
    for (const name of REMEMBERED) {
      if (name in values && !chosen.has(name)) fields[name].value = spelt(values[name]);
    }
    // What was typed is not thrown away. The server asks whether it fits the new model.
    if (!OF_ONE_MODEL.some((name) => chosen.has(name))) noteFilledIn();
  }

  function noteFilledIn() {
    const texts = JSON.parse(fields.filled_in.value);
    for (const name of [...IDENTITY, ...OF_ONE_MODEL]) texts[name] = fields[name]?.value;
    fields.filled_in.value = JSON.stringify(texts);
  }

  fields.model_name.setAttribute("list", list.id);
  for (const name of IDENTITY) fields[name].addEventListener("input", recall);
  for (const name of REMEMBERED) fields[name].addEventListener("input", () => chosen.add(name));
  for (const name of OF_ONE_MODEL) fields[name]?.addEventListener("input", noteFilledIn);
}
