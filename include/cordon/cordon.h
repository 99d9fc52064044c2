/* cordon's C API. Functions and settings are only ever added, so a program built against it keeps working.
 *
 * - A function that can fail returns an error, or NULL for success. After an error its output is NULL.
 * - Settings are a NULL-terminated list of "name=value" strings; a NULL list is an empty one. A setting
 *   marked + may be repeated. Strings are bytes, and are copied.
 * - An accessor's result lasts as long as its object. Given NULL, accessors return NULL or 0 (-1 for an exit
 *   code), and the functions that free do nothing.
 * - Any thread may use any object, and several at once, but set a call's callbacks before it runs and free
 *   nothing that is in use. No exception leaves these functions.
 */
#ifndef CORDON_CORDON_H
#define CORDON_CORDON_H

#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct cordon_error cordon_error;
typedef struct cordon_context cordon_context;
typedef struct cordon_call cordon_call;
typedef struct cordon_request cordon_request;
typedef struct cordon_result cordon_result;
typedef struct cordon_confined cordon_confined;

/* Such as "0.1.0". */
const char* cordon_version(void);

/* Stable, such as "USAGE" or "SANDBOX_UNAVAILABLE". The set is open. */
const char* cordon_error_code(const cordon_error* error);
/* One line, for a person. */
const char* cordon_error_message(const cordon_error* error);
void cordon_error_free(cordon_error* error);

/* Reads the user's config. Keep the context: it probes each backend only once.
 * Settings: config, backend, launcher, approver, answered-by, announce (true|false). */
cordon_error* cordon_open(const char* const* settings, cordon_context** context);
/* Calls made from the context stay usable. */
void cordon_close(cordon_context* context);

/* A command, as a NULL-terminated argv, and how to treat it. It needs a workspace or a session. With neither
 * a session, a mode nor a preset it is read-only. Under a session, settings can only narrow the policy.
 * Policy: workspace, session, preset, mode, write+, temp, protect+, hide+, read+, network (on|off),
 * allow-host+, allow-socket+, credential+, publish+, allow-local+, device+, ask-before+, refuse+,
 * allow-command+, memory, max-processes, and
 * (true|false) require-full, watch, undo (the result's JSON then has `changes`), dry-run and ask.
 * With in (docker:NAME, podman:NAME, kubernetes:[NAMESPACE/]POD or ssh:HOST) it runs there, on a connection
 * that the context keeps, and all paths are that place's.
 * For cordon_run only: directory, env+ (NAME=VALUE; if any is given, they are the whole environment),
 * input-fd, timeout-ms, keep-running (true|false), escalate, escalate-write+, escalate-read+,
 * escalate-socket+, escalate-host+, escalate-publish+, escalate-local+, justification. */
cordon_error* cordon_call_new(cordon_context* context, const char* const* argv, const char* const* settings,
                              cordon_call** call);
/* From any thread or callback: withdraws a question, ends the command, and fails later runs with CANCELLED.
 */
void cordon_call_cancel(cordon_call* call);
void cordon_call_free(cordon_call* call);

enum { CORDON_STDOUT = 1, CORDON_STDERR = 2 };

/* Gets the output as it comes, on the thread of cordon_run, which then captures none. */
typedef void (*cordon_output_callback)(void* user, int stream, const char* bytes, size_t size);
cordon_error* cordon_call_on_output(cordon_call* call, cordon_output_callback callback, void* user);

enum {
  CORDON_REJECT = 0,
  CORDON_ALLOW_ONCE = 1,
  /* Only a person may choose this. It counts as CORDON_ALLOW_ONCE where the grant cannot be kept. */
  CORDON_ALLOW_FOR_SESSION = 2,
  CORDON_CANCEL = 3,
  /* Leaves the question to the approver program, if there is one. */
  CORDON_PASS = 4,
  /* As CORDON_ALLOW_FOR_SESSION, but for every later call in this workspace. The value is one that
   * no program could have meant as a no. */
  CORDON_ALLOW_FOR_PROJECT = 0x70726f6a
};

/* Answers a question, and may block. Any other value is a no. The call's escalation, and a rule's question
 * about its argv, come on the thread of cordon_run. Questions that arise while the command runs come on
 * another thread, one at a time: a rule's about a program that it starts, and with ask=true those about
 * refused calls. */
typedef int (*cordon_approval_callback)(void* user, const cordon_request* request);
cordon_error* cordon_call_on_approval(cordon_call* call, cordon_approval_callback callback, void* user);

/* A request lasts until the callback returns. The prompt is safe to print; the question is yours to add. */
const char* cordon_request_prompt(const cordon_request* request);
/* What an approver program reads. Its strings are untrusted. */
const char* cordon_request_json(const cordon_request* request);
int cordon_request_can_be_kept(const cordon_request* request);
/* True once the call is cancelled, the waiting program has gone, or the prompt has timed out. No answer
 * counts after that. */
int cordon_request_withdrawn(const cordon_request* request);

/* Asks for the escalation, if any, and runs the command to its end. A command that fails is no error. */
cordon_error* cordon_run(cordon_call* call, cordon_result** result);
/* -1 if a signal ended the command. */
int cordon_result_exit_code(const cordon_result* result);
int cordon_result_signal(const cordon_result* result);
int cordon_result_timed_out(const cordon_result* result);
int cordon_result_cancelled(const cordon_result* result);
int cordon_result_denied(const cordon_result* result);
/* The first 16 MiB of a stream, followed by a NUL. `size` may be NULL. */
const char* cordon_result_output(const cordon_result* result, int stream, size_t* size);
/* NULL-terminated: the paths to ask for in a retry. */
const char* const* cordon_result_suggested_writes(const cordon_result* result);
/* As `cordon run --report` writes it, with each refusal. */
const char* cordon_result_json(const cordon_result* result);
void cordon_result_free(cordon_result* result);

/* Performs a file operation under the call's policy, in place of a command. The call's argv is one of
 *   read PATH, write PATH, append PATH, edit PATH OLD NEW [all], stat PATH, list PATH, mkdir PATH,
 *   remove PATH [recursive], move PATH TO, copy PATH TO.
 * `bytes` is what write and append store, and the result's stdout is what read has read: up to 48 MiB.
 * A relative path starts at the workspace. An operation that is refused or fails is a result, with exit
 * code 1. Its JSON has `sandbox`, and perhaps `changes`, `entries`, `replacements` and `failure`, which has
 * `code`, `message` and perhaps `errno`, such as "ENOENT". All but read, write and edit need Linux. */
cordon_error* cordon_file(cordon_call* call, const char* bytes, size_t size, cordon_result** result);

/* Wraps the command for you to spawn. It starts nothing and logs nothing. */
cordon_error* cordon_confine(cordon_call* call, cordon_confined** confined);
/* NULL-terminated. Spawned as it is, the command is confined or does not run. */
const char* const* cordon_confined_argv(const cordon_confined* confined);
/* As `cordon confine` prints it. */
const char* cordon_confined_json(const cordon_confined* confined);
void cordon_confined_free(cordon_confined* confined);

/* Sessions are those of `cordon session`. Free each string that these give with cordon_string_free.
 * Settings: workspace, in, mode, approval, preset, parent, fork (true|false). With neither a parent, a mode
 * nor a preset the session is read-only. */
cordon_error* cordon_session_new(cordon_context* context, const char* const* settings, char** id);
/* For a person's use, not a tool's. Settings: mode, approval, preset. */
cordon_error* cordon_session_set(cordon_context* context, const char* id, const char* const* settings);
cordon_error* cordon_session_show(cordon_context* context, const char* id, char** json);
/* One JSON event a line. */
cordon_error* cordon_session_log(cordon_context* context, const char* id, char** lines);
/* The policy as a message for a model. It is logged if it is new. */
cordon_error* cordon_session_context(cordon_context* context, const char* id, char** text);
/* Ends one kept grant, given by its number as text, or "all". */
cordon_error* cordon_session_revoke(cordon_context* context, const char* id, const char* grant);
/* Ends what its calls have left running. */
cordon_error* cordon_session_stop(cordon_context* context, const char* id);
cordon_error* cordon_session_remove(cordon_context* context, const char* id);

/* Steps are what calls with undo=true have changed. These take workspace and in, or session, and give what
 * the commands of the same names print with --json. A relative path starts at the workspace.
 * Also takes path+, of-session (an id) and limit. */
cordon_error* cordon_history(cordon_context* context, const char* const* settings, char** json);
/* One step. Also takes step. */
cordon_error* cordon_changes(cordon_context* context, const char* const* settings, char** json);
/* Several `steps`, and their `changes` in all. They are chosen by step+ (such as 7 or 3..5), of-session, and
 * (true|false) since, for that step and every later one, and prompt, for an agent's last prompt. */
cordon_error* cordon_net_changes(cordon_context* context, const char* const* settings, char** json);
/* Chooses steps in the same way, and also takes path+, except+, and (true|false) redo, force and preview.
 * With a session it reaches only that session's steps, and only paths that it may write. The JSON has
 * `steps`, `changes`, `not_restored`, `merged`, `overwritten` and `conflicts`. If there are conflicts,
 * nothing was done, and it also has `conflict_reasons`, `blocked_step` and `can_force`. */
cordon_error* cordon_undo(cordon_context* context, const char* const* settings, char** json);
/* As `cordon history --prune`. With a workspace it also takes force (true|false). */
cordon_error* cordon_prune(cordon_context* context, const char* const* settings, char** json);

void cordon_string_free(char* text);

#ifdef __cplusplus
}
#endif

#endif
