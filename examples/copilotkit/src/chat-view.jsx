// CopilotKit's chat view, with this application's own way to send a message and to stop.
import { CopilotChatInput, CopilotChatView, useAgent, useCopilotChatConfiguration, useDefaultRenderTool } from "@copilotkit/react-core/v2";
import { createContext, useContext, useEffect, useState } from "react";
import { Chip } from "./calls.jsx";
import { Notices } from "./notices.jsx";
import { useOutbox, without } from "./outbox.js";
import { post } from "./post.js";
import { Progress, useProgress } from "./progress.js";

const AboveInput = createContext(null);

export function ChatView(props) {
  const { agent } = useAgent();
  const { threadId } = useCopilotChatConfiguration();
  const progress = useProgress(agent);
  const outbox = useOutbox({ agent, threadId, isConnecting: props.isConnecting });
  const [hasStopFailed, setStopFailed] = useState(false);
  useEffect(() => setStopFailed(false), [props.isRunning, progress.review?.saidNo]);
  useDefaultRenderTool({ render: (call) => <Chip {...call} /> }, []);

  const messages = [...props.messages, ...without(outbox.messages, props.messages)];
  const send = (content) => outbox.send({ id: crypto.randomUUID(), role: "user", content });
  const sendAgain = () => outbox.send(messages.findLast(({ role }) => role === "user"));

  // CopilotKit's own Stop says nothing when its request fails.
  async function stop() {
    const reply = await post("/stop", {});
    setStopFailed(!reply && agent.isRunning && !progress.review?.saidNo);
  }

  return (
    <Progress value={progress}>
      <AboveInput value={<Notices progress={progress} outbox={outbox} hasStopFailed={hasStopFailed} sendAgain={sendAgain} />}>
        <CopilotChatView {...props} messages={messages} input={Input} onSubmitMessage={send} onStop={stop} />
      </AboveInput>
    </Progress>
  );
}

// While there is text in the box, the button sends it, as Enter does.
function Input(props) {
  return (
    <>
      {useContext(AboveInput)}
      <CopilotChatInput {...props} isRunning={props.isRunning && !props.value.trim()} />
    </>
  );
}
