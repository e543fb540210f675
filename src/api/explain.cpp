#include <strida/inspect.hpp>

#include "api/assign.hpp"
#include "ops/convert.hpp"
#include "plan/explain.hpp"
#include "runtime/registry.hpp"

namespace strida {

using namespace detail;

std::string functions::explain(const Expr& expr) { return explain(expr, ExplainOptions{}); }

std::string functions::explain(const Expr& expr, const ExplainOptions& options) {
  check_numeric("explain", expr.dtype());
  Backend& backend = expr.device().backend();
  return describe(expr.size() == 0 ? Plan{} : plan_for(typed(expr).node(), backend.info()), backend,
                  options);
}

std::string functions::explain(Target target, const Expr& value, const ExplainOptions& options) {
  return explain({Assignment(target.tensor, value)}, options);
}

std::string functions::explain(std::span<const Assignment> assignments,
                               const ExplainOptions& options) {
  const CheckedAssignments checked(assignments);
  Backend& backend = checked.backend != nullptr ? *checked.backend : cpu_backend();
  return describe(checked.outputs.empty() ? Plan{} : plan_for(checked.outputs, backend.info()),
                  backend, options);
}

std::string functions::explain(std::initializer_list<Assignment> assignments,
                               const ExplainOptions& options) {
  return explain(std::span(assignments), options);
}

}  // namespace strida
