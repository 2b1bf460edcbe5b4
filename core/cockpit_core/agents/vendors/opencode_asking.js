// Applies the "ask" rules of a project that is not trusted. As rules they would come after the
// user's own, and turn a denial into a question.
const glob = (pattern) =>
  new RegExp(
    `^${pattern
      .replace(/[.+^${}()|[\]\\]/g, "\\$&")
      .replaceAll("?", ".")
      .replace(/\*+/g, ".*")
      .replace(/ \.\*$/, "( .*)?")}$`,
    "s",
  );

export default {
  id: "subagent-cockpit-project",
  async setup(context) {
    const rules = context.options.rules.map((rule) => [glob(rule.action), glob(rule.resource)]);
    await context.permission.hook("evaluate", (request) => {
      const matches = ([action, resource]) =>
        action.test(request.action) && request.resources.some((each) => resource.test(each));
      if (request.effect === "allow" && rules.some(matches)) request.effect = "ask";
    });
  },
};
