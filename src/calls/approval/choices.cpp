#include "calls/approval/choices.hpp"

#include "base/text.hpp"

namespace cordon::approval {

Choices Choices::for_request(const Escalation& escalation, bool has_lasting_session) {
  return {.session = escalation.can_be_kept() && has_lasting_session,
          .project = escalation.can_be_kept(),
          .agent = escalation.waiting().is_one_change ? "" : escalation.waiting().agent};
}

std::string Choices::question() const {
  const std::string yes = agent.empty() ? "once" : base::concat("until ", base::inert(agent), " exits");
  if (!project) return base::concat("Allow ", yes, "? [y/N] ");
  return base::concat("Allow? y = ", yes, session ? ", s = this session" : "",
                      ", p = always for this project ", session ? "[y/s/p/N] " : "[y/p/N] ");
}

Answer Choices::read(std::string_view line) const {
  const std::string lower = base::ascii_lower(line);
  const std::vector<std::string_view> words = base::split(lower, ' ');
  const std::string_view word = words.size() == 1 ? words[0] : "";
  if (word == "y" || word == "yes") return Answer::allow_once;
  if (session && (word == "s" || word == "session")) return Answer::allow_for_session;
  if (project && (word == "p" || word == "project")) return Answer::allow_for_project;
  return Answer::reject;
}

std::vector<std::string> Choices::words() const {
  std::vector offered{word_for(Answer::allow_once)};
  if (session) offered.push_back(word_for(Answer::allow_for_session));
  if (project) offered.push_back(word_for(Answer::allow_for_project));
  offered.push_back(word_for(Answer::reject));
  return offered;
}

std::string word_for(Answer answer) {
  if (answer == Answer::allow_for_session) return "session";
  if (answer == Answer::allow_for_project) return "project";
  return answer == Answer::allow_once ? "allow" : "deny";
}

Answer answer_named(std::string_view word) {
  if (word == "session") return Answer::allow_for_session;
  if (word == "project") return Answer::allow_for_project;
  return word == "allow" ? Answer::allow_once : Answer::reject;
}

}  // namespace cordon::approval
