// The start form: a model brings back the repeats, concurrency and pricing that it last ran with.
"use strict";
{
  const models = [...document.getElementById("model-names").options].map((option) => JSON.parse(option.dataset.model));
  const fields = document.getElementById("id_model_name").form.elements;
  const IDENTITY = ["provider", "endpoint", "model_name"];
  const REMEMBERED = ["repeats", "concurrency", "pricing"];
  const typed = new Set();

  function recall() {
    const known = models.find((model) => IDENTITY.every((name) => (model[name] ?? "") === fields[name].value.trim()));
    // Another model's prices would give a new one a wrong cost.
    const values = known ?? { pricing: null };
    for (const name of REMEMBERED) {
      if (name in values && !typed.has(name)) fields[name].value = values[name] ?? "";
    }
  }

  fields.model_name.setAttribute("list", "model-names");
  for (const name of IDENTITY) fields[name].addEventListener("input", recall);
  for (const name of REMEMBERED) fields[name].addEventListener("input", () => typed.add(name));
}
