// The page: a sign-in form, and then the chat.
import { CopilotChat, CopilotChatAssistantMessage, CopilotKitProvider } from "@copilotkit/react-core/v2";
import "@copilotkit/react-core/v2/styles.css";
import { createRoot } from "react-dom/client";
import "./app.css";
import { ChatView } from "./chat-view.jsx";

const WELCOME = "Try “Refund order 1051”, which you confirm yourself, or “Refund 1042 and 1043”, which need approval.";

// Without a key, CopilotKit's renderer can stop at the first word of a paragraph that is streaming.
const Markdown = ({ content }) => <CopilotChatAssistantMessage.MarkdownRenderer key={content} content={content} mode="static" />;
const MESSAGES = { assistantMessage: { markdownRenderer: Markdown } };

async function signIn(form) {
  await fetch("/session", { method: "POST", body: JSON.stringify({ name: form.get("name") }) });
  location.reload();
}

function SignIn() {
  return (
    <form className="sign-in" action={signIn}>
      <h1>Support chat</h1>
      <label>Your name <input name="name" required pattern=".*\S.*" maxLength={100} autoFocus /></label>
      <button>Sign in</button>
    </form>
  );
}

function Chat({ name, threadId }) {
  return (
    <CopilotKitProvider runtimeUrl="/api/copilotkit" enableInspector={false}>
      <header><h1>Support chat</h1><p>Signed in as {name}. {WELCOME}</p></header>
      <main><CopilotChat threadId={threadId} chatView={ChatView} messageView={MESSAGES} /></main>
    </CopilotKitProvider>
  );
}

fetch("/session")
  .then((response) => response.json())
  .then((session) => createRoot(document.getElementById("app")).render(session ? <Chat {...session} /> : <SignIn />));
