import { useState } from "preact/hooks";
import { setToken, token } from "./api/request.js";
import { Problem } from "./problem.js";

/** Asks for a bearer token. The input has no name, so no way of submitting the form could put it in a URL. */
export function SignIn() {
  const [typed, setTyped] = useState("");
  const submit = (event: Event) => {
    event.preventDefault();
    setToken(typed.trim().replace(/^Bearer +/i, ""));
  };
  return (
    <main class="sign-in">
      <form class="question" onSubmit={submit}>
        <h2>Sign in</h2>
        <div class="field">
          <label for="token">Token</label>
          <input
            id="token"
            type="password"
            autocomplete="off"
            required
            pattern="[ -~]+"
            title="A token has only ASCII characters."
            autofocus
            value={typed}
            onInput={({ currentTarget }) => setTyped(currentTarget.value)}
          />
          <p class="hint">A bearer token that this agent accepts. It is kept for this tab only.</p>
        </div>
        <Problem text={token.value && "The agent does not accept that token."} />
        <button type="submit" class="primary">
          Sign in
        </button>
      </form>
    </main>
  );
}
